#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "core/base/units.h"

namespace proxyd::ipc {

// Tells from a worker's seat whether the worker has hung. It counts checks rather than time, so that a pause
// of the whole machine condemns no one. A signal handler may use it.
class StallDetector {
 public:
  static constexpr std::chrono::milliseconds kInterval{250};

  // Call it once in each interval. The result goes on from "worker 123 ", and is empty if all is well.
  std::string_view check(uint32_t heartbeats, uint32_t lock_steps) {
    const Duration lock_unchanged = lock_.unchanged_for(lock_steps);
    const Duration loop_unchanged = loop_.unchanged_for(heartbeats);
    if (lock_unchanged >= std::chrono::seconds(1) && lock_steps % 2 == 1) return "held a shared lock for 1 s";
    return loop_unchanged >= std::chrono::seconds(5) ? "did not answer for 5 s" : "";
  }

 private:
  struct Counter {
    Duration unchanged_for(uint32_t counter) {
      checks = std::exchange(last, counter) == counter ? checks + 1 : 0;
      return checks * kInterval;
    }

    uint32_t last = 0;
    int checks = 0;
  };

  Counter loop_;
  Counter lock_;
};

}  // namespace proxyd::ipc
