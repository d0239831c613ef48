#pragma once

#include <atomic>
#include <optional>

#include "services/balance/shared_backend.h"
#include "services/balance/short_text.h"

namespace proxyd::balance {

// The failures of one server since it last responded. They are only shown to the operator, and do not affect
// load balancing. Methods need the backend's lock unless noted.
class RecentFailures {
 public:
  // These two need no lock.
  bool any() const { return requests_ > 0; }
  void note_answer(Instant now);

  // A response head ends a run of failures. If the last failure came in mid-response, only a complete
  // response ends the run.
  void note_head(Instant now);
  void note_whole_response();
  void note_failed_attempt(const FailedAttempt& attempt, Instant now);
  void note_failed_check(std::string_view cause, Instant now);
  void note_passed_check();
  void clear_failures();
  // Called when a new server reuses this entry.
  void reset();

  // Whether the fault seems to be the server's, rather than one request's.
  bool is_failing(Instant now) const;
  std::optional<LastError> last_error(Instant now) const;

 private:
  void set_error(std::string_view type, std::string_view cause, Instant now);

  std::atomic<uint32_t> requests_;  // requests that have failed in a row
  std::atomic<Instant> answered_at_;
  bool cannot_connect_;
  bool failed_mid_response_;  // the last failure came in mid-response
  Instant run_began_;         // when the first of `requests_` failed
  Instant head_at_;           // when the first head since the last failure arrived
  Instant failed_at_;
  BoundedText<46> type_;
  ShortText cause_;
};

}  // namespace proxyd::balance
