#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/base/callback.h"
#include "core/base/intrusive_list.h"
#include "core/base/units.h"

namespace proxyd {

// Calls back once when its deadline has passed. Destruction cancels.
class Timer : public ListNode<> {
 public:
  explicit Timer(Callback callback) : callback_(callback) {}

  bool armed() const { return linked(); }
  void cancel() { unlink(); }
  Instant deadline() const { return deadline_; }
  const Callback& callback() const { return callback_; }

 private:
  friend class TimerWheel;

  Callback callback_;
  Instant deadline_;
};

// A hierarchical timer wheel with one-millisecond ticks. Timers never fire early.
class TimerWheel {
 public:
  explicit TimerWheel(Instant now);

  // Moving an armed timer later is one store: the timer is re-inserted when its old bucket expires.
  void arm(Timer& timer, Instant deadline) {
    const bool later = timer.armed() && deadline >= timer.deadline_;
    timer.deadline_ = deadline;
    if (!later) insert(timer, earliest_tick_);
  }

  // Disarms and returns the next timer that is due at `now`, or null. A timer armed after the first call with
  // some `now` waits for a later `now`.
  Timer* pop_due(Instant now);
  // No timer is due before this.
  std::optional<Instant> next_wake();

 private:
  static constexpr unsigned kBitsPerLevel = 6;
  static constexpr unsigned kBuckets = 1U << kBitsPerLevel;
  static constexpr unsigned kLevels = 8;

  struct Level {
    uint64_t maybe_occupied = 0;
    std::array<List<Timer>, kBuckets> buckets;
  };
  struct Bucket {
    List<Timer>* timers;
    uint64_t first_tick;
  };

  void insert(Timer& timer, uint64_t earliest_tick);
  std::optional<Bucket> next_bucket();

  uint64_t tick_;           // buckets are relative to this
  uint64_t earliest_tick_;  // for newly armed timers
  List<Timer> expiring_;    // timers taken from the bucket at tick_
  std::array<Level, kLevels> levels_;
};

}  // namespace proxyd
