#include "handlers/backend/retry_budget.h"

#include <algorithm>

#include "core/base/arithmetic.h"

namespace proxyd::backend {
namespace {

constexpr uint64_t kReservedRetries = 16;
constexpr Duration kBudgetHalfLife = std::chrono::seconds(5);

}  // namespace

bool RetryBudget::allows(balance::FairKey key, Instant now) {
  age(now);
  const Spender& largest = *std::ranges::max_element(spenders_, {}, &Spender::spent);
  const uint64_t counted = largest.key == key ? spent_ : subtract_or_zero(spent_, largest.spent);
  return counted < 2 * kReservedRetries + requests_ / 2;
}

bool RetryBudget::take(balance::FairKey key, Instant now) {
  if (!allows(key, now)) return false;
  spend(key);
  return true;
}

void RetryBudget::note_answered(balance::FairKey key) {
  if (spent_ > 0) --spent_;
  Spender* const spender = std::ranges::find(spenders_, key, &Spender::key);
  if (spender != spenders_.end() && spender->spent > 0) --spender->spent;
}

void RetryBudget::spend(balance::FairKey key) {
  ++spent_;
  Spender* spender = std::ranges::find(spenders_, key, &Spender::key);
  if (spender == spenders_.end()) {
    spender = std::ranges::min_element(spenders_, {}, &Spender::spent);
    *spender = {key};
  }
  ++spender->spent;
}

void RetryBudget::age(Instant now) {
  if (now - aged_at_ < kBudgetHalfLife) return;
  const int64_t halvings = std::min<int64_t>((now - aged_at_) / kBudgetHalfLife, 63);
  requests_ >>= halvings;
  spent_ >>= halvings;
  for (Spender& spender : spenders_) spender.spent >>= halvings;
  aged_at_ = now;
}

}  // namespace proxyd::backend
