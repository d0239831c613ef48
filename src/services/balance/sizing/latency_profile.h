#pragma once

#include <array>
#include <cstdint>

#include "core/base/units.h"

namespace proxyd::balance {

// The deciles of some latencies.
struct LatencyProfile {
  Duration median() const { return deciles[deciles.size() / 2]; }
  // Of the middle five deciles, so it leaves out the extremes.
  Duration mean() const;
  // From the third decile to the seventh.
  Duration spread() const { return deciles[6] - deciles[2]; }
  // How much longer these latencies are than `other`'s, which may be negative. A queue at a server adds the
  // same time to every decile, but a change in the mix of requests moves only a few. So this is the mean() of
  // the deciles' differences.
  Duration excess_over(const LatencyProfile& other) const;
  // Moves each decile this share of the way to `other`'s.
  void approach(const LatencyProfile& other, double share);

  std::array<Duration, 9> deciles;
};

// Keeps an even sample of any number of latencies. All zeros is empty.
class LatencySampler {
 public:
  static constexpr uint32_t kKept = 128;

  void add(Duration latency);
  void clear() { count_ = 0; }
  uint32_t count() const { return count_; }
  // Of `total` latencies, of which those that are still to come are the longest. There must be a latency.
  LatencyProfile profile(uint32_t total) const;

 private:
  uint32_t count_;
  std::array<Duration, kKept> kept_;
};

}  // namespace proxyd::balance
