#pragma once

#include <atomic>
#include <optional>

#include "balance/board.h"
#include "balance/short_text.h"

namespace proxyd::balance {

// What has gone wrong at one server since it last answered. It is for the operator, and affects no choice.
// It needs the board's lock, except where a comment says otherwise.
class RecentFailures {
 public:
  // These two need no lock.
  bool any() const { return requests_ > 0; }
  void note_answer(Instant now);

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
  Instant failed_at_;
  BoundedText<46> type_;
  ShortText cause_;
};

}  // namespace proxyd::balance
