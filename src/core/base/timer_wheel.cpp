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
  if (target < earliest_tick_ && target == tick_ && expiring_.empty()) return nullptr;
  earliest_tick_ = std::max(earliest_tick_, target + 1);
  for (;;) {
    while (Timer* timer = expiring_.pop_front()) {
      if (tick_due(*timer) <= tick_) return timer;
      insert(*timer, tick_ + 1);
    }
    const std::optional<Bucket> bucket = next_bucket();
    if (!bucket || bucket->first_tick > target) break;
    tick_ = bucket->first_tick;
    expiring_.take_all(*bucket->timers);
  }
  tick_ = std::max(tick_, target);
  return nullptr;
}

std::optional<Instant> TimerWheel::next_wake() {
  const std::optional<Bucket> bucket = next_bucket();
  if (!bucket) return std::nullopt;
  return Instant(Tick(bucket->first_tick));
}

void TimerWheel::insert(Timer& timer, uint64_t earliest_tick) {
  const uint64_t due = std::max(tick_due(timer), earliest_tick);
  const auto level = static_cast<unsigned>(std::bit_width(due ^ tick_) - 1) / kBitsPerLevel;
  const uint64_t bucket = (due >> (level * kBitsPerLevel)) % kBuckets;
  levels_[level].maybe_occupied |= uint64_t{1} << bucket;
  levels_[level].buckets[bucket].push_back(timer);
}

std::optional<TimerWheel::Bucket> TimerWheel::next_bucket() {
  for (unsigned index = 0; index < kLevels; ++index) {
    Level& level = levels_[index];
    for (; level.maybe_occupied != 0; level.maybe_occupied &= level.maybe_occupied - 1) {
      const uint64_t bucket = std::countr_zero(level.maybe_occupied);
      if (level.buckets[bucket].empty()) continue;
      const unsigned shift = index * kBitsPerLevel;
      return Bucket{&level.buckets[bucket], ((tick_ >> shift) / kBuckets * kBuckets + bucket) << shift};
    }
  }
  return std::nullopt;
}

}  // namespace proxyd
