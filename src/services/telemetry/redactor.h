#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/jobs.h"
#include "core/base/arena.h"

// Takes credentials out of a client's text before it is logged. Each result is the text itself, or lies in
// the arena.
namespace proxyd::telemetry {

// How many digits of a job's ID a log shows.
inline constexpr size_t kShownIdDigits = 8;

// For a URL, or a request line with one: without the `user:password@` before its host.
std::string_view without_userinfo(std::string_view text, Arena& arena);
// Cuts each run of 16 or more hexadecimal digits, escaped or not, to the shown ones and "...".
std::string_view shorten_ids(std::string_view text, Arena& arena);

// Knows where tickets are served. It goes by the text alone, since a ticket's ID is as good when it was sent
// to the wrong host, or in a request that was refused.
class Redactor {
 public:
  // Earlier paths are remembered, since clients go on polling and the queue may come back.
  void learn_status_paths(const std::vector<config::JobQueue>& queues);

  // It has a run that shorten_ids() would cut, and the segments of a status path in their order, in any
  // letter case and however escaped.
  bool may_hold_ticket(std::string_view text, Arena& arena) const {
    return !status_paths_.empty() && has_status_path(text, arena);
  }
  std::string_view redact(std::string_view text, Arena& arena) const {
    return without_userinfo(may_hold_ticket(text, arena) ? shorten_ids(text, arena) : text, arena);
  }

 private:
  bool has_status_path(std::string_view text, Arena& arena) const;

  std::vector<std::string> status_paths_;  // in lower case; the most recently configured last
};

}  // namespace proxyd::telemetry
