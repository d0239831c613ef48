#include "core/base/timer_wheel.h"

#include <algorithm>
#include <bit>

namespace proxyd {
namespace {

using Tick = std::chrono::milliseconds;

uint64_t ticks_passed(Instant now) { return std::chrono::floor<Tick>(now.time_since_epoch()).count(); }

uint64_t tick_due(const Timer& timer) {
  return std::max<int64_t>(0, std::chrono::ceil<Tick>(timer.deadline().time_since_epoch()).count());
}

}  // namespace

TimerWheel::TimerWheel(Instant now) : tick_(ticks_passed(now)), earliest_tick_(tick_ + 1) {}

Timer* TimerWheel::pop_due(Instant now) {
  const uint64_t target = ticks_passed(now);
  if (target < earliest_tick_ && target == tick_ && passing_.empty()) return nullptr;
  earliest_tick_ = std::max(earliest_tick_, target + 1);
  for (;;) {
    while (Timer* timer = passing_.pop_front()) {
      if (tick_due(*timer) <= tick_) return timer;
      file(*timer, tick_ + 1);
    }
    const std::optional<Slot> slot = next_slot();
    if (!slot || slot->first_tick > target) break;
    tick_ = slot->first_tick;
    passing_.take_all(*slot->timers);
  }
  tick_ = std::max(tick_, target);
  return nullptr;
}

std::optional<Instant> TimerWheel::next_wake() {
  const std::optional<Slot> slot = next_slot();
  if (!slot) return std::nullopt;
  return Instant(Tick(slot->first_tick));
}

void TimerWheel::file(Timer& timer, uint64_t earliest_tick) {
  const uint64_t due = std::max(tick_due(timer), earliest_tick);
  const auto level = static_cast<unsigned>(std::bit_width(due ^ tick_) - 1) / kBitsPerLevel;
  const uint64_t slot = (due >> (level * kBitsPerLevel)) % kSlots;
  levels_[level].maybe_occupied |= uint64_t{1} << slot;
  levels_[level].slots[slot].push_back(timer);
}

std::optional<TimerWheel::Slot> TimerWheel::next_slot() {
  for (unsigned index = 0; index < kLevels; ++index) {
    Level& level = levels_[index];
    for (; level.maybe_occupied != 0; level.maybe_occupied &= level.maybe_occupied - 1) {
      const uint64_t slot = std::countr_zero(level.maybe_occupied);
      if (level.slots[slot].empty()) continue;
      const unsigned shift = index * kBitsPerLevel;
      return Slot{&level.slots[slot], ((tick_ >> shift) / kSlots * kSlots + slot) << shift};
    }
  }
  return std::nullopt;
}

}  // namespace proxyd
