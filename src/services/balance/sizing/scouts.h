#pragma once

#include <cstdint>

#include "services/balance/sizing/recent_peak.h"

namespace proxyd::balance {

// Decides how many requests may go beyond a server's limit while the server answers none.
//
// Silence has two causes that look alike. The active requests may be long polls, and then the server has
// room. Or slow requests may have all of its threads, and then every scout joins its backlog. So scouts go
// freely only up to what the server has lately proved to hold, until the silence is too long for the second
// cause.
//
// All zeros is the initial state.
class Scouts {
 public:
  struct Situation {
    Duration latency;  // the usual one
    Duration margin;   // a longer gap between answers is a silence
    Duration queue_timeout;
    uint32_t limit;
    uint32_t parked;
    bool has_both_kinds;  // active requests for quick targets and for others, as when the others are slow
    bool parked_hold_no_threads;  // as far as is known
    Instant now;
  };

  uint32_t count() const { return count_; }
  // In the last few seconds, so that a count that reordering has inflated is soon forgotten.
  uint32_t most_parked() const { return most_parked_lately_.value(); }
  // Whether the last answer is recent enough to say something about the server.
  bool is_patient(const Situation& situation) const;
  // Whether the server is silent, and that may well be because it is full.
  bool is_holding_back(const Situation& situation) const;

  void note_first_request(Instant now) { silent_since_ = now; }
  void note_answer(Duration latency, const Situation& situation);
  void recall() { count_ = 0; }
  // Call this often while the server is full and requests wait. Returns true if it has added scouts.
  bool on_demand(const Situation& situation);

 private:
  uint32_t proved_room(const Situation& situation) const;
  Duration patience(const Situation& situation) const;

  uint32_t count_;
  uint32_t answers_;  // it stops counting once there are enough
  Instant silent_since_;
  Instant last_sent_;
  Instant expects_polls_until_;
  RecentPeak<uint32_t, 30> most_parked_;
  RecentPeak<uint32_t, 3> most_parked_lately_;
  RecentPeak<Duration, 30> longest_answer_;
};

}  // namespace proxyd::balance
