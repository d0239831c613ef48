#pragma once

#include <algorithm>
#include <chrono>

#include "base/units.h"

namespace proxyd::backend {

// Keeps retries from multiplying an outage: those that fail may add a quarter to recent requests, and a few
// more.
// One that is still under way counts half, so that all that a dying server had in hand can go elsewhere.
class RetryBudget {
 public:
  void count_request(Instant now) {
    age(now);
    ++requests_;
  }

  bool take(Instant now) {
    age(now);
    if (spent_ >= 2 * kReserve + requests_ / 2) return false;
    ++spent_;
    return true;
  }

  void note_answered() { spent_ -= std::min<uint64_t>(spent_, 1); }
  void note_failed() { ++spent_; }

 private:
  static constexpr uint64_t kReserve = 16;
  static constexpr Duration kHalfLife = std::chrono::seconds(5);

  void age(Instant now) {
    if (now - aged_at_ < kHalfLife) return;
    const int64_t halvings = std::min<int64_t>((now - aged_at_) / kHalfLife, 63);
    requests_ >>= halvings;
    spent_ >>= halvings;
    aged_at_ = now;
  }

  Instant aged_at_;
  uint64_t requests_ = 0;
  uint64_t spent_ = 0;  // in halves
};

}  // namespace proxyd::backend
