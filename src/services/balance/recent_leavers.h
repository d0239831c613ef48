#pragma once

#include <algorithm>
#include <array>

#include "services/balance/overload_detector.h"
#include "services/balance/shared_backend.h"

namespace proxyd::balance {

// The last few keys whose waiters have left. A short line empties often, so a key's detector is kept here
// while it has no line. All zeros is a fresh one.
class RecentLeavers {
 public:
  // Null unless the key is one of them.
  OverloadDetector* detector_of(FairKey key) {
    const auto found = std::ranges::find(leavers_, key, &Leaver::key);
    return found != leavers_.end() ? &found->detector : nullptr;
  }
  // The earliest of them is forgotten.
  OverloadDetector& add(FairKey key) {
    std::shift_right(leavers_.begin(), leavers_.end(), 1);
    leavers_.front() = {.key = key};
    return leavers_.front().detector;
  }
  void reset_detectors() {
    for (Leaver& leaver : leavers_) leaver.detector = {};
  }

 private:
  struct Leaver {
    FairKey key;
    OverloadDetector detector;
  };

  std::array<Leaver, 8> leavers_;  // distinct, and the latest first
};

}  // namespace proxyd::balance
