#pragma once

#include <algorithm>
#include <array>

#include "core/base/units.h"

namespace proxyd::balance {

// The largest value of the last one or two periods. All zeros is the initial state.
template <class T, int PeriodInSeconds>
class RecentPeak {
 public:
  void note(T value, Instant now) {
    if (now - since_ >= kPeriod) {
      peaks_ = {T(), now - since_ < 2 * kPeriod ? peaks_[0] : T()};
      since_ = now;
    }
    peaks_[0] = std::max(peaks_[0], value);
  }
  T value() const { return std::max(peaks_[0], peaks_[1]); }

 private:
  static constexpr Duration kPeriod = std::chrono::seconds(PeriodInSeconds);

  Instant since_;
  std::array<T, 2> peaks_;  // of this period, and of the last
};

}  // namespace proxyd::balance
