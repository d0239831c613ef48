#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "services/control/json.h"

namespace proxyd::cmd::top {

// The recent values of one metric, oldest first.
using Series = std::deque<double>;

// Turns the daemon's successive reports into series: rates from its counters, and quantiles from its
// histograms.
class History {
 public:
  void add(Json report);
  // Records a failed poll, so that no rate is computed across it.
  void mark_gap() { has_gap_ = true; }

  const Json& latest() const { return *latest_; }
  // A series is empty until two reports have come. The series of a list's items are named LIST/NAME/METRIC.
  const Series& series(const std::string& name) const;
  std::optional<double> last(const std::string& name) const;

 private:
  class Step;

  SharedJson latest_ = json::shared_null();
  std::map<std::string, Series> series_;
  bool has_gap_ = true;
};

}  // namespace proxyd::cmd::top
