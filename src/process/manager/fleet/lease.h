#pragma once

#include <functional>

#include "process/manager/fleet/fleet_link.h"

namespace proxyd::manager {

// This daemon's right to order one name. Each step is a round that the other live daemons confirm: the first
// lets them put back a certificate that Redis lacks, and a later one has them answer a challenge.
//
// Every wait is bounded, except that for another daemon's order. If Redis does not answer, the lease counts
// as held, and is taken when Redis is back. Destruction leaves it to expire, so that the next manager can go
// on with the order.
class Lease : Pinned {
 public:
  // It is never called from the call that it was given to. After acquire(), is_held() tells the outcome.
  using Done = std::function<void()>;

  // `name` must outlive it.
  Lease(FleetLink& link, const std::string& name) : link_(link), name_(name) {}

  bool is_held() const { return intent_ == Exchange::Intent::hold; }
  bool is_waiting() const { return done_ != nullptr; }
  const std::string& token() const { return token_; }

  // Claims the lease after `delay`. If `seen` is held under `token`, its challenge stays in place.
  void acquire(std::string token, const LeaseView& seen, Duration delay, Done done);
  // Calls `done` once the workers of the other daemons have the answer.
  void present(SharedChallenge challenge, Done done);
  // Also cancels a present() that has not finished.
  void withdraw();
  // Keeps the lease for a few seconds, for an acquire() that is about to follow.
  void linger();
  void release();

  void fill(Exchange& exchange);
  void take(const LeaseView& lease);

 private:
  void begin_round(std::optional<SharedChallenge> challenge);
  void wait(Duration delay, Done done);
  void tick();
  void finish_wait();

  FleetLink& link_;
  const std::string& name_;
  Exchange::Intent intent_ = Exchange::Intent::watch;
  Exchange::Intent sent_ = Exchange::Intent::watch;  // in the last exchange
  std::string token_;
  std::string round_;
  std::optional<SharedChallenge> challenge_;
  Done done_;
  Instant wait_from_;  // by the loop's unpaused clock
  std::optional<Instant> release_at_;
  Timer timer_{Callback::to<&Lease::tick>(this)};
};

}  // namespace proxyd::manager
