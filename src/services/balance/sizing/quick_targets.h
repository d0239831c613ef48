#pragma once

#include <array>

#include "core/base/units.h"
#include "services/balance/types.h"

namespace proxyd::balance {

// Remembers the targets that a server has answered quickly, again and again. A target that the table has no
// room for counts as slow. All zeros is empty.
class QuickTargets {
 public:
  bool contains(TargetKey key, Instant now) const;

  void note_quick_answer(TargetKey key, Instant now);
  // The target is slow at times by itself, so its quick answers are ignored for a while.
  void note_erratic(TargetKey key, Instant now);

 private:
  enum class Habit : uint8_t { quick_once, quick, erratic };

  struct Entry {
    Instant expiry;
    TargetKey key;
    Habit habit;
  };

  std::array<Entry, 128> entries_;  // by the key's remainder
};

}  // namespace proxyd::balance
