#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "process/master/relay.h"

namespace proxyd::master {

// Gathers the state of every backend, a page at a time so that no worker is held up for long. It finishes in
// Relay::advance().
class BackendSurvey : Pinned {
 public:
  // A migration waits longer for each page, and also asks which entries are drained.
  enum class Purpose : bool { status, migration };

  BackendSurvey(Relay& relay, const config::Config& config, Purpose purpose);
  ~BackendSurvey() { relay_.withdraw(question_); }

  bool finished() const { return finished_; }
  bool is_complete() const { return surveyed_ == names_.size(); }
  // By backend; null for one that is unused.
  const std::unordered_map<std::string, control::Json>& reports() const { return reports_; }
  // `config` may be newer than the survey.
  control::Json describe(const config::Config& config) const;

 private:
  void ask_for_page();
  void on_page(const Result<control::Json>& page);

  Relay& relay_;
  Purpose purpose_;
  uint64_t question_ = 0;
  std::vector<std::string> names_;
  size_t surveyed_ = 0;
  std::unordered_map<std::string, control::Json> reports_;
  bool finished_ = false;
};

}  // namespace proxyd::master
