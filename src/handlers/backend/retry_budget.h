#pragma once

#include <array>

#include "core/base/units.h"
#include "services/balance/shared_backend.h"

namespace proxyd::backend {

// Keeps retries from multiplying an outage. Failed retries are capped at 25% of recent requests, plus 16. A
// retry in progress counts half, so that all the requests of a dying server can move elsewhere.
//
// The retries of the client that has spent most count only against that client, so one address cannot use up
// everyone else's. That at most doubles the cap.
class RetryBudget {
 public:
  void count_request(Instant now) {
    age(now);
    ++requests_;
  }

  bool allows(balance::FairKey key, Instant now);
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
  uint64_t spent_ = 0;                 // in half retries
  std::array<Spender, 4> spenders_{};  // a new key replaces the smallest, so the largest stays
};

}  // namespace proxyd::backend
