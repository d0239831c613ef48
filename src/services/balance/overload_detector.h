#pragma once

#include <cstdint>

#include "core/base/units.h"

namespace proxyd::balance {

// Decides whether some waiters should be served newest first, from how their waits end. That is so only while
// they are giving up or timing out. All zeros is a fresh one, and a half-made change does no lasting harm.
class OverloadDetector {
 public:
  // A wait that ended without an answer.
  struct Loss {
    Duration waited;
    uint32_t turns;    // grants to others during that wait
    uint32_t backlog;  // waiters that are left
    bool had_slot = false;
  };

  void note_turn();
  void note_departure(const Loss& loss, Instant now);
  void note_timeout(const Loss& loss, Instant now);

  // About how long the waiters last, or zero while they should be served oldest first. `backlog` counts what
  // it does in note_timeout().
  Duration patience(uint32_t backlog, Instant now) const;
  bool has_seen_departures() const { return score_ > 0; }

 private:
  void note_wasted_turn(Duration waited, Instant now);

  int32_t score_;  // departures raise it, and turns lower it
  uint32_t turns_per_timeout_;
  Duration patience_;
  Instant overloaded_until_;
  Instant retest_at_;    // when oldest first is tried again
  int32_t waste_score_;  // turns of long waiters that then left raise it, and other turns lower it
  Duration least_patience_;
  Instant least_patience_until_;
  Duration timeout_;
  Instant timed_out_at_;
};

}  // namespace proxyd::balance
