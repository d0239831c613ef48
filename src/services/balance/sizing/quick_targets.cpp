#include "services/balance/sizing/quick_targets.h"

namespace proxyd::balance {
namespace {

constexpr Duration kMemoryOfQuickness = std::chrono::seconds(10);
constexpr Duration kMemoryOfErraticness = std::chrono::minutes(1);

}  // namespace

bool QuickTargets::contains(TargetKey key, Instant now) const {
  const Entry& entry = entries_[key % entries_.size()];
  return entry.key == key && entry.habit == Habit::quick && now < entry.expiry;
}

void QuickTargets::note_quick_answer(TargetKey key, Instant now) {
  Entry& entry = entries_[key % entries_.size()];
  const bool is_valid = now < entry.expiry;
  const bool is_repeat = is_valid && entry.key == key;
  // Targets that come only once must not push out those that keep coming.
  if (is_valid && (entry.habit == Habit::erratic || (entry.habit == Habit::quick && !is_repeat))) return;
  entry = {now + kMemoryOfQuickness, key, is_repeat ? Habit::quick : Habit::quick_once};
}

void QuickTargets::note_erratic(TargetKey key, Instant now) {
  Entry& entry = entries_[key % entries_.size()];
  if (entry.key == key && now < entry.expiry) entry = {now + kMemoryOfErraticness, key, Habit::erratic};
}

}  // namespace proxyd::balance
