#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/base/units.h"

namespace proxyd::balance {

// One worker's traffic to one backend, in one-second buckets. Only that worker writes it, and readers need no
// lock.
class TrafficMeter {
 public:
  struct Mean {
    Duration value() const {
      return count == 0 ? Duration() : Duration(std::chrono::microseconds(total_us / count));
    }

    uint64_t count = 0;
    uint64_t total_us = 0;
  };

  struct Totals {
    uint64_t arrivals = 0;
    Mean wait;
    Mean service;
  };

  void count_arrival(Instant now);
  void count_wait(Duration wait, Instant now);
  void count_service(Duration service, Instant now);

  // Adds the traffic since window_start(now).
  void add_to(Totals& totals, Instant now) const;
  static Instant window_start(Instant now);

 private:
  static constexpr int64_t kSeconds = 10;

  struct Bucket {
    std::atomic<int64_t> second;
    std::atomic<uint32_t> arrivals;
    std::atomic<uint32_t> waits;
    std::atomic<uint32_t> services;
    std::atomic<uint64_t> wait_us;
    std::atomic<uint64_t> service_us;
  };

  Bucket& bucket_at(Instant now);

  std::array<Bucket, kSeconds> buckets_;
};

}  // namespace proxyd::balance
