#pragma once

#include <algorithm>
#include <utility>

#include "core/base/units.h"

namespace proxyd::master {

// Unlike a worker, the master may block on a file or a name, after which its loop's clock is behind.
// Deadlines that are set from this one are never cut short by that.
inline Instant fresh_now() { return std::chrono::steady_clock::now(); }

// Measures the time that the master has been running. A long gap between two readings means that the machine
// was paused, and that is no child's fault, so most of such a gap does not count.
class Stopwatch {
 public:
  // Read it at least this often.
  static constexpr Duration kReadingInterval = std::chrono::milliseconds(250);

  Duration elapsed() {
    const Instant now = fresh_now();
    return elapsed_ += std::min(now - std::exchange(read_at_, now), kLongestGap);
  }

 private:
  static constexpr Duration kLongestGap = std::chrono::seconds(1);

  Instant read_at_ = fresh_now();
  Duration elapsed_{};
};

}  // namespace proxyd::master
