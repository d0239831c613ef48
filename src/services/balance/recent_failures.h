#pragma once

#include <atomic>
#include <optional>

#include "services/balance/shared_backend.h"
#include "services/balance/short_text.h"

namespace proxyd::balance {

// What has gone wrong at one server since it last answered. It is for the operator, and affects no choice.
// It needs the board's lock, except where a comment says otherwise.
class RecentFailures {
 public:
  // These two need no lock.
  bool any() const { return requests_ > 0; }
  void note_answer(Instant now);

  // A head ends a run of failures, unless those came after heads too. Then it takes a whole response.
  void note_head(Instant now);
  void note_whole_response();
  void note_failed_attempt(const FailedAttempt& attempt, Instant now);
  void note_failed_check(std::string_view cause, Instant now);
  void note_passed_check();
  void forgive();
  // For a new server in the place of an old one.
  void reset();

  // Whether the fault seems to be the server's, rather than one request's.
  bool is_failing(Instant now) const;
  std::optional<LastError> last_error(Instant now) const;

 private:
  void set_error(std::string_view type, std::string_view cause, Instant now);

  std::atomic<uint32_t> requests_;  // that have failed in a row
  std::atomic<Instant> answered_at_;
  bool cannot_connect_;
  bool cuts_off_;      // the last failure came in mid-response
  Instant run_began_;  // with the first of `requests_`
  Instant head_at_;    // of the first head since the last failure
  Instant failed_at_;
  BoundedText<46> type_;
  ShortText cause_;
};

}  // namespace proxyd::balance
