#include "services/balance/sizing/latency_profile.h"

#include <algorithm>
#include <numeric>

namespace proxyd::balance {

Duration LatencyProfile::mean() const { return std::reduce(deciles.begin() + 2, deciles.end() - 2) / 5; }

Duration LatencyProfile::excess_over(const LatencyProfile& other) const {
  LatencyProfile differences{};
  std::ranges::transform(deciles, other.deciles, differences.deciles.begin(), std::minus());
  std::ranges::sort(differences.deciles);
  return differences.mean();
}

void LatencyProfile::approach(const LatencyProfile& other, double share) {
  for (size_t index = 0; index < deciles.size(); ++index)
    deciles[index] += std::chrono::duration_cast<Duration>((other.deciles[index] - deciles[index]) * share);
}

// This is reservoir sampling, with a hash of the count for its random number.
void LatencySampler::add(Duration latency) {
  const uint64_t random = (count_ * uint64_t{0x9e3779b97f4a7c15U}) >> 32U;
  const uint64_t place = count_ < kKept ? count_ : random % (uint64_t{count_} + 1);
  if (place < kKept) kept_[place] = latency;
  ++count_;
}

LatencyProfile LatencySampler::profile(uint32_t total) const {
  std::array<Duration, kKept> sorted = kept_;
  const size_t size = std::min(count_, kKept);
  std::sort(sorted.begin(), sorted.begin() + size);
  LatencyProfile profile{};
  for (size_t index = 0; index < profile.deciles.size(); ++index) {
    const size_t rank = (index + 1) * size * total / count_ / (profile.deciles.size() + 1);
    profile.deciles[index] = sorted[std::min(rank, size - 1)];
  }
  // Far longer latencies belong to another kind of request, and would drown what is measured here.
  const Duration longest = 8 * profile.median();
  for (Duration& decile : profile.deciles) decile = std::min(decile, longest);
  return profile;
}

}  // namespace proxyd::balance
