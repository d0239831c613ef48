#pragma once

#include <cstdint>

#include "core/base/units.h"

namespace proxyd::balance {

// Decides whether a group of waiters should be served newest first, which is so only while they are leaving
// or timing out. All zeros is the initial state, and an update cut short by a worker's death does no lasting
// harm.
class OverloadDetector {
 public:
  // A wait that ended without a response.
  struct Loss {
    Duration waited;
    uint32_t turns;    // grants to others during that wait
    uint32_t backlog;  // waiters still in the queue
    bool had_slot = false;
  };

  void note_turn();
  void note_departure(const Loss& loss, Instant now);
  void note_timeout(const Loss& loss, Instant now);

  // An estimate of how long clients wait before leaving, or zero if they should be served oldest first.
  // `backlog` is the number of waiters in the group, or of flows for the detector of all flows.
  Duration patience(uint32_t backlog, Instant now) const;
  bool has_seen_departures() const { return score_ > 0; }

 private:
  void note_wasted_turn(Duration waited, Instant now);

  int32_t score_;  // departures raise it, and turns lower it
  uint32_t turns_per_timeout_;
  Duration patience_;
  Instant overloaded_until_;
  Instant retest_at_;  // when oldest first is tried again
  // Raised when a long waiter is granted a slot and then leaves, and lowered by each turn.
  int32_t waste_score_;
  Duration least_patience_;
  Instant least_patience_until_;
  Duration timeout_;
  Instant timed_out_at_;
};

}  // namespace proxyd::balance
