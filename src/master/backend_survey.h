#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "master/relay.h"

namespace proxyd::master {

// Gathers the state of every backend, a page at a time so that no worker is held up for long. It finishes in
// Relay::advance(), and must be kept until then.
class BackendSurvey : Pinned {
 public:
  BackendSurvey(Relay& relay, const config::Config& config);

  bool finished() const { return finished_; }
  // `config` may be newer than the survey.
  control::Json describe(const config::Config& config) const;

 private:
  void ask_for_page();
  void on_page(const Result<control::Json>& page);

  Relay& relay_;
  std::vector<std::string> names_;
  size_t surveyed_ = 0;
  std::unordered_map<std::string, control::Json> reports_;  // null for a backend that is unused
  bool finished_ = false;
};

}  // namespace proxyd::master
