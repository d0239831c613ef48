#include "frontend/request_budget.h"

namespace proxyd::frontend {
namespace {

constexpr size_t kMaxClaimsScanned = 32;

}  // namespace

bool RequestBudget::resize(Claim& claim, ClientKey client, uint64_t amount) {
  if (amount == 0) {
    claim.release();
    return true;
  }
  const uint64_t before = claim.amount();
  usage_.set(claim, client, amount);
  if (before == 0) claims_.push_back(claim);
  if (amount <= before) return true;
  // The claim's own amount is not counted, so that even the largest claim fits in an empty budget.
  while (usage_.total() - amount > limit_) {
    Claim* victim = find_stalled(claim);
    if (victim == nullptr) victim = find_heaviest(claim);
    if (victim == nullptr) return false;
    victim->release();
    victim->holder_.evict(eviction_);
  }
  return true;
}

// Finds a claim whose client is not making progress. A large head takes several packets, so one that has only
// just begun is protected from a heavier address. A lagging client is protected from an address that holds at
// least twice as much besides its new claim.
RequestBudget::Claim* RequestBudget::find_stalled(const Claim& claimant) {
  using Progress = Evictable::Progress;
  for (size_t looked = 0; looked < kMaxClaimsScanned; ++looked) {
    Claim& oldest = *claims_.front();
    claims_.push_back(oldest);
    if (&oldest == &claimant) continue;
    const Progress progress = oldest.holder_.progress();
    const uint64_t held = UsageTracker::client_total(oldest);
    const uint64_t held_by_claimant = UsageTracker::client_total(claimant);
    if (progress == Progress::unfinished_head && held >= held_by_claimant) return &oldest;
    if (progress == Progress::lagging && !may_preempt(held_by_claimant - claimant.amount(), held))
      return &oldest;
  }
  return nullptr;
}

// Picks the heaviest address's newest claim, because the least work has been done for that request.
RequestBudget::Claim* RequestBudget::find_heaviest(const Claim& claimant) const {
  const ClientUsage& largest = *usage_.largest();
  if (!may_preempt(largest.amount(), UsageTracker::client_total(claimant))) return nullptr;
  return &static_cast<Claim&>(largest.newest());
}

}  // namespace proxyd::frontend
