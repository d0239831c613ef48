#pragma once

#include <cstdint>
#include <utility>

#include "core/base/units.h"

namespace proxyd::balance {

// Tells whether late requests for quick targets are stuck behind slow ones, or are slow themselves.
//
// A stuck request ends just after another late one has freed a thread. So late requests end in runs, and a
// slow target leads each run. A quick target that leads one is erratic.
//
// All zeros is the initial state.
class StuckWatch {
 public:
  enum class Verdict : uint8_t { none, slow_itself };

  // `margin` is the most that a quick request takes.
  Verdict note_end(bool has_quick_target, Duration stay, Duration margin, Instant now) {
    if (stay <= margin) return Verdict::none;
    const bool leads_run = now - std::exchange(last_end_, now) > margin;
    // A shorter stay may have been a wait for quick requests.
    if (stay <= 2 * margin) return Verdict::none;
    if (leads_run) {
      slow_target_leads_ = !has_quick_target;
      if (has_quick_target) proofs_ = 0;
    } else if (has_quick_target && std::exchange(slow_target_leads_, false)) {
      proofs_ = now < proofs_expiry_ ? proofs_ + 1 : 1;
      proofs_expiry_ = now + kMemory;
    }
    return leads_run ? Verdict::slow_itself : Verdict::none;
  }

  // One such run may be chance.
  bool has_proof(Instant now) const { return proofs_ >= 2 && now < proofs_expiry_; }

 private:
  static constexpr Duration kMemory = std::chrono::seconds(10);

  bool slow_target_leads_;  // the present run, in which no quick target has ended yet
  uint32_t proofs_;
  Instant last_end_;  // of a late request
  Instant proofs_expiry_;
};

}  // namespace proxyd::balance
