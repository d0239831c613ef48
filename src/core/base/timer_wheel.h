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

// A hierarchical wheel of one-millisecond ticks. Timers are never early.
class TimerWheel {
 public:
  explicit TimerWheel(Instant now);

  // Moving an armed timer later is one store: it is filed again when its old slot comes up.
  void arm(Timer& timer, Instant deadline) {
    const bool later = timer.armed() && deadline >= timer.deadline_;
    timer.deadline_ = deadline;
    if (!later) file(timer, earliest_tick_);
  }

  // The next timer due at `now`, disarmed, or null. One armed after the first call for a `now` waits for a
  // later one.
  Timer* pop_due(Instant now);
  // No timer is due before this.
  std::optional<Instant> next_wake();

 private:
  static constexpr unsigned kBitsPerLevel = 6;
  static constexpr unsigned kSlots = 1U << kBitsPerLevel;
  static constexpr unsigned kLevels = 8;

  struct Level {
    uint64_t maybe_occupied = 0;
    std::array<List<Timer>, kSlots> slots;
  };
  struct Slot {
    List<Timer>* timers;
    uint64_t first_tick;
  };

  void file(Timer& timer, uint64_t earliest_tick);
  std::optional<Slot> next_slot();

  uint64_t tick_;           // slots are relative to this
  uint64_t earliest_tick_;  // for newly armed timers
  List<Timer> passing_;     // from the slot at tick_
  std::array<Level, kLevels> levels_;
};

}  // namespace proxyd
