#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/jobs.h"
#include "core/base/arena.h"

// Removes credentials from client-supplied text before it is logged. Each result is a view of the input or of
// the arena.
namespace proxyd::telemetry {

// How many digits of a job's ID a log shows.
inline constexpr size_t kShownIdDigits = 8;

// Removes the `user:password@` from a URL, or from the URL in a request line.
std::string_view without_userinfo(std::string_view text, Arena& arena);
// The same, for every URL in the text.
std::string_view without_any_userinfo(std::string_view text, Arena& arena);
// The `user:password@` that without_userinfo() would remove, or an empty view of `text`.
std::string_view userinfo_of(std::string_view text);
// Removes each occurrence of `secret`, which may be empty.
std::string_view without_text(std::string_view text, std::string_view secret, Arena& arena);
// Shortens each run of 16 or more hexadecimal digits, percent-encoded or not, to kShownIdDigits digits and
// "...".
std::string_view shorten_ids(std::string_view text, Arena& arena);

// Recognises job tickets by the queues' status paths. It looks only at the text, since a job's ID is a valid
// credential even in a request that was refused or sent to the wrong host.
class Redactor {
 public:
  // Paths from earlier configs are kept, since clients keep polling them and the queue may be configured
  // again.
  void learn_status_paths(const std::vector<config::JobQueue>& queues);
  bool knows_status_paths() const { return !status_paths_.empty(); }

  // True if the text has a run that shorten_ids() would shorten, and contains a status path's segments in
  // order, in any letter case and with any percent-encoding.
  bool may_hold_ticket(std::string_view text, Arena& arena) const {
    return knows_status_paths() && has_status_path(text, arena);
  }
  std::string_view redact(std::string_view text, Arena& arena) const {
    return without_userinfo(may_hold_ticket(text, arena) ? shorten_ids(text, arena) : text, arena);
  }

 private:
  bool has_status_path(std::string_view text, Arena& arena) const;

  std::vector<std::string> status_paths_;  // in lower case; the most recently configured last
};

}  // namespace proxyd::telemetry
