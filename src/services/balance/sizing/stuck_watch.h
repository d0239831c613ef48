#pragma once

#include <cstdint>
#include <utility>

#include "core/base/units.h"
#include "services/balance/types.h"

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

  void note_quick_answer(FairKey client, Instant now) { served_.note(client, now); }
  // For a quick answer while no request waits for a slot. A run that begins just then, as when an event wakes
  // long polls, proves nothing: the server had threads to spare.
  void note_ease(Instant now) { last_ease_ = now; }

  // `margin` is the most that a quick request takes.
  Verdict note_end(bool has_quick_target, FairKey client, Duration stay, Duration margin, Instant now) {
    if (stay <= margin) return Verdict::none;
    const bool leads_run = now - std::exchange(last_end_, now) > margin;
    // A shorter stay may have been a wait for quick requests.
    if (stay <= 2 * margin) return Verdict::none;
    if (leads_run) {
      slow_target_leads_ = !has_quick_target && now - last_ease_ > margin;
      if (has_quick_target) {
        proofs_ = 0;
        doubt_expiry_ = now + kMemoryOfDoubt;
      }
    } else if (has_quick_target) {
      stuck_.note(client, now);
      if (std::exchange(slow_target_leads_, false)) {
        proofs_ = now < proofs_expiry_ ? proofs_ + 1 : 1;
        proofs_expiry_ = now + kMemory;
      }
    }
    return leads_run ? Verdict::slow_itself : Verdict::none;
  }

  // One such run may be chance, and so may many where quick targets are known to be slow at times. A backlog
  // spares no client, so one client's late requests prove nothing while others are answered quickly.
  bool has_proof(Instant now) const {
    if (now >= proofs_expiry_ || proofs_ < (now < doubt_expiry_ ? kProofsInDoubt : kProofs)) return false;
    return stuck_.are_several(now) || !served_.has_other_than(stuck_.last, now);
  }

 private:
  static constexpr Duration kMemory = std::chrono::seconds(10);
  static constexpr Duration kMemoryOfDoubt = std::chrono::minutes(1);
  static constexpr uint32_t kProofs = 2;
  static constexpr uint32_t kProofsInDoubt = 16;

  struct RecentClients {
    void note(FairKey client, Instant now) {
      if (std::exchange(last, client) != client) other_expiry = last_expiry;
      last_expiry = now + kMemory;
    }
    bool are_several(Instant now) const { return now < other_expiry; }
    bool has_other_than(FairKey client, Instant now) const {
      return now < (last == client ? other_expiry : last_expiry);
    }

    FairKey last;
    Instant last_expiry;
    Instant other_expiry;
  };

  bool slow_target_leads_;  // the present run, in which no quick target has ended yet
  uint32_t proofs_;
  Instant last_end_;  // of a late request
  Instant last_ease_;
  Instant proofs_expiry_;
  Instant doubt_expiry_;
  RecentClients served_;  // quickly
  RecentClients stuck_;   // to all appearances
};

}  // namespace proxyd::balance
