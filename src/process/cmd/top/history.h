#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "services/control/json.h"

namespace proxyd::cmd::top {

// Oldest first.
using Series = std::deque<double>;

// Turns the daemon's successive reports into series: rates from its counters, and quantiles from its
// histograms.
class History {
 public:
  void add(Json report);
  // The next report cannot be compared with the last.
  void mark_gap() { has_gap_ = true; }

  const Json& latest() const { return *latest_; }
  // Empty until two reports have come. Those of an item of a list are named LIST/NAME/FIGURE.
  const Series& series(const std::string& name) const;
  std::optional<double> last(const std::string& name) const;

 private:
  class Step;

  SharedJson latest_ = json::shared_null();
  std::map<std::string, Series> series_;
  bool has_gap_ = true;
};

}  // namespace proxyd::cmd::top
