#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "core/base/units.h"

namespace proxyd::ipc {

// Decides from the counters in a WorkerEntry whether the worker has hung. It counts checks rather than time,
// so a pause of the whole machine gets no worker killed. It is safe in a signal handler.
class StallDetector {
 public:
  static constexpr std::chrono::milliseconds kInterval{250};

  // Call this once per kInterval. Returns the reason for a kill, worded to follow "worker 123 ", or an empty
  // string if the worker is healthy.
  std::string_view check(uint32_t heartbeats, uint32_t lock_steps) {
    const Duration lock_unchanged = lock_.unchanged_for(lock_steps);
    const Duration loop_unchanged = loop_.unchanged_for(heartbeats);
    if (lock_unchanged >= std::chrono::seconds(1) && lock_steps % 2 == 1) return "held a shared lock for 1 s";
    return loop_unchanged >= std::chrono::seconds(5) ? "did not answer for 5 s" : "";
  }

 private:
  // Measures how long a counter has kept its value.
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
