#pragma once

#include "services/cache/pin.h"

namespace proxyd::cache {

// A claim that has had no answer for this long takes no more waiters, so a hung request holds up no key.
inline constexpr std::chrono::milliseconds kLongestJoinable = std::chrono::seconds(10);

// The clock of Record::claimed_at_ms, which wraps.
inline uint32_t claim_clock(Instant now) {
  return static_cast<uint32_t>(now.time_since_epoch() / std::chrono::milliseconds(1));
}

// Another worker's clock may be a little ahead.
inline std::chrono::milliseconds age_of_claim(const Record& record, Instant now) {
  return std::chrono::milliseconds(static_cast<int32_t>(claim_clock(now) - record.claimed_at_ms));
}

// Waits for another request's claim.
class Waiter : Pinned {
 public:
  enum class Verdict : uint8_t {
    waiting,
    answered,  // look again
    dropped,   // the same, but the claim got no answer
    failed,    // the backend failed it
  };

  // `on_change` follows each `waiting`.
  Waiter(io::Loop& loop, Callback on_change) : loop_(loop), follower_(on_change), expiry_(on_change) {}

  // Null lets go. Do that only after looking again, so that the claim's owner sees that it has followers.
  void watch(std::shared_ptr<Pin> claim) {
    expiry_.cancel();
    follower_.follow(std::move(claim));
  }
  bool is_watching() const { return static_cast<bool>(follower_); }

  Verdict check() {
    follower_->sync();
    const Record& claim = follower_->record();
    const Duration left = kLongestJoinable - age_of_claim(claim, loop_.now());
    expiry_.cancel();
    if (claim.state == State::failed) return Verdict::failed;
    if (claim.state == State::ended) return Verdict::dropped;
    if (claim.state != State::pending) return Verdict::answered;
    if (!claim.is_listed || !claim.is_joinable || left <= Duration()) return Verdict::dropped;
    follower_.await();
    loop_.arm(expiry_, left);
    return Verdict::waiting;
  }

 private:
  io::Loop& loop_;
  Follower follower_;
  Timer expiry_;
};

}  // namespace proxyd::cache
