#pragma once

#include <algorithm>

#include "config/route.h"

// The token buckets of a fleet. Every daemon has its own copy of a key's bucket, which refills at the whole
// rate and pays for the tokens that any daemon takes. News of a token takes a moment, so daemons may spend
// the same one. Each copy then goes into debt, and repaying that is what keeps the total at the rate.
namespace proxyd::limits {

// A rate and its burst, as times.
struct SharedRate {
  // Other daemons' tokens arrive in batches, and a smaller burst would take one batch for an excess.
  static constexpr Duration kLeastBurstTime = std::chrono::milliseconds(75);
  // Each daemon can overspend about one burst, so a fleet of this size is forgiven nothing.
  static constexpr int64_t kMostBurstsOwed = 64;

  static SharedRate of(const config::Rate& rate, uint32_t burst) {
    const Duration interval = rate.interval();
    const int64_t tokens = std::max<int64_t>(burst, kLeastBurstTime / interval);
    return {interval, interval * std::min(tokens, kForever / interval)};
  }

  Duration interval;
  Duration burst_time;
};

// The tokens that one daemon has taken for one key.
struct Charge {
  enum class Table : uint8_t { addresses, rate_keys };

  Duration cost() const { return tokens == 0 || interval < kForever / tokens ? interval * tokens : kForever; }
  bool operator==(const Charge&) const = default;

  uint64_t key = 0;  // the same on every daemon
  Duration interval{};
  uint32_t owner = 0;  // a RateKeySet::Owner
  uint16_t tokens = 1;
  Table table = Table::addresses;
};

// Like take_token(), for a bucket that may be in debt.
inline Duration take_shared_token(Instant& full_at, const SharedRate& rate, Instant now) {
  const Duration most_owed =
      std::min(rate.burst_time, kForever / SharedRate::kMostBurstsOwed) * SharedRate::kMostBurstsOwed;
  full_at = std::clamp(full_at, now, now + most_owed);
  const Duration wait = full_at + rate.interval - (now + rate.burst_time);
  if (wait > Duration::zero()) return wait;
  full_at += rate.interval;
  return Duration::zero();
}

// Pays for another daemon's tokens, however few the bucket has.
inline void pay(Instant& full_at, const Charge& charge, Instant taken_at) {
  full_at = std::min(std::max(full_at, taken_at) + charge.cost(), taken_at + kForever);
}

}  // namespace proxyd::limits
