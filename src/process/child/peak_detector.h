#pragma once

#include <algorithm>
#include <cstdint>

namespace proxyd::child {

// Tells from regular samples of a quantity when a peak of it has passed.
class PeakDetector {
 public:
  static constexpr unsigned kLowSamples = 4;

  // Returns true once kLowSamples in a row have been at most half of the peak, and at least `least_drop`
  // below it. The next peak is then measured from this sample.
  bool has_passed(uint64_t sample, uint64_t least_drop) {
    peak_ = std::max(peak_, sample);
    const bool is_low = sample <= peak_ / 2 && peak_ - sample >= least_drop;
    low_samples_ = is_low ? low_samples_ + 1 : 0;
    if (low_samples_ < kLowSamples) return false;
    peak_ = sample;
    low_samples_ = 0;
    return true;
  }

 private:
  uint64_t peak_ = 0;
  unsigned low_samples_ = 0;
};

}  // namespace proxyd::child
