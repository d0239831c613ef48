#pragma once

#include <algorithm>
#include <utility>

#include "core/base/units.h"

namespace proxyd::master {

// Reads the real clock. Unlike a worker, the master may block on a file or a DNS lookup, which leaves its
// loop's clock behind. Deadlines that are computed from this clock are not shortened by that.
inline Instant fresh_now() { return std::chrono::steady_clock::now(); }

// Measures the time during which the master was running. A long gap between two readings means that the
// machine was paused. That is no child's fault, so at most kLongestGap of the gap counts.
class Stopwatch {
 public:
  // Call elapsed() at least this often.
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
