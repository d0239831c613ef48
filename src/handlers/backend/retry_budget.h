#pragma once

#include <array>

#include "core/base/units.h"
#include "services/balance/shared_backend.h"

namespace proxyd::backend {

// Keeps retries from multiplying an outage. Failed retries are capped at a quarter of recent requests, plus a
// reserve. One that is still under way counts half, so that all that a dying server had in hand can go
// elsewhere.
//
// What the largest spender has spent counts only against itself, so one address cannot use up the retries of
// the rest. That at most doubles the cap.
class RetryBudget {
 public:
  void count_request(Instant now) {
    age(now);
    ++requests_;
  }

  bool take(balance::FairKey key, Instant now);
  void note_answered(balance::FairKey key);
  void note_failed(balance::FairKey key) { spend(key); }

 private:
  struct Spender {
    balance::FairKey key = 0;
    uint64_t spent = 0;
  };

  void age(Instant now);
  void spend(balance::FairKey key);

  Instant aged_at_;
  uint64_t requests_ = 0;
  uint64_t spent_ = 0;                 // in halves
  std::array<Spender, 4> spenders_{};  // a newcomer replaces the smallest, so the largest stays
};

}  // namespace proxyd::backend
