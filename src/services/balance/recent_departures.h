#pragma once

#include <algorithm>
#include <array>

#include "services/balance/overload_detector.h"
#include "services/balance/shared_backend.h"

namespace proxyd::balance {

// The overload detectors of the last few keys whose clients left the queue. A short flow empties often, so
// its detector is kept here in between. All zeros is the initial state.
class RecentDepartures {
 public:
  // Null if the key is not in the list.
  OverloadDetector* detector_of(FairKey key) {
    const auto found = std::ranges::find(entries_, key, &Entry::key);
    return found != entries_.end() ? &found->detector : nullptr;
  }
  // Drops the oldest entry.
  OverloadDetector& add(FairKey key) {
    std::shift_right(entries_.begin(), entries_.end(), 1);
    entries_.front() = {.key = key};
    return entries_.front().detector;
  }
  void reset_detectors() {
    for (Entry& entry : entries_) entry.detector = {};
  }

 private:
  struct Entry {
    FairKey key;
    OverloadDetector detector;
  };

  std::array<Entry, 8> entries_;  // distinct keys, newest first
};

}  // namespace proxyd::balance
