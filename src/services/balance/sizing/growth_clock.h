#pragma once

#include <algorithm>
#include <utility>

#include "core/base/units.h"

namespace proxyd::balance {

// Times the steps by which a limit grows between rounds, and keeps what the answers between two steps showed.
// All zeros is the initial state.
class GrowthClock {
 public:
  void restart(Instant now) {
    last_step_ = now;
    quickest_ = {};
  }
  void note_answer(Duration latency) { quickest_ = has_answer() ? std::min(quickest_, latency) : latency; }

  bool is_due(Duration interval, Instant now) const { return now - last_step_ >= interval; }
  // Since the last step.
  bool has_answer() const { return quickest_ > Duration(); }
  // Whether every answer took longer than `usual`, in the last step that had any.
  bool has_slowed() const { return has_slowed_; }
  void step(Duration usual, Instant now) {
    if (has_answer()) has_slowed_ = quickest_ > usual;
    restart(now);
  }

 private:
  Instant last_step_;
  Duration quickest_;
  bool has_slowed_;
};

}  // namespace proxyd::balance
