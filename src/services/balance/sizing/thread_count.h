#pragma once

#include <cstdint>
#include <optional>

#include "services/balance/sizing/recent_peak.h"

namespace proxyd::balance {

// Counts the requests that a server works on at once, apart from those that are stuck behind slow ones. From
// outside, slow and stuck requests are both only late. But late requests for QuickTargets are stuck, and they
// are a sample of all that are.
//
// All zeros is the initial state.
class ThreadCount {
 public:
  void note_grant(bool has_quick_target);
  // For an answer that was not late. `work` is how long it is thought to have had a thread.
  void note_answer(Duration work, Instant now);
  // `quick` of the `late` requests that are at the server now are for quick targets.
  void note_late(uint32_t late, uint32_t quick, Instant now);

  // The most slow requests of the last few seconds, and the others' usual number. There is no count if the
  // sample is too small, or if nothing slow explains the stuck requests.
  std::optional<uint32_t> working() const;
  bool has_many_stuck() const { return stuck_.value() > (working_.value() + quick_work_) / 8; }

 private:
  uint32_t grants_;     // it stops counting once there are enough
  double quick_share_;  // of recent grants
  double quick_work_;   // the mean number of threads that the other requests have had lately
  Instant last_answer_;
  RecentPeak<uint32_t, 3> working_;
  RecentPeak<uint32_t, 3> stuck_;
};

}  // namespace proxyd::balance
