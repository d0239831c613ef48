#include "process/manager/fleet/lease.h"

namespace proxyd::manager {
namespace {

using Intent = Exchange::Intent;

constexpr Duration kLeaseRenewal = kLeaseLife / 5;
constexpr Duration kConfirmationPoll = std::chrono::milliseconds(50);
// A daemon that has died stops counting sooner. This is for one that is alive, and does not confirm.
constexpr Duration kRoundPatience = std::chrono::seconds(5);
constexpr Duration kBlockedPause = std::chrono::milliseconds(500);
constexpr Duration kLinger = std::chrono::seconds(3);

}  // namespace

void Lease::acquire(std::string token, const LeaseView& seen, Duration delay, Done done) {
  release_at_.reset();
  if (is_held()) return wait({}, std::move(done));
  token_ = std::move(token);
  intent_ = Intent::claim;
  const bool is_resumed = seen.holder == token_;
  begin_round(is_resumed ? seen.challenge : std::nullopt);
  wait(is_resumed ? Duration() : delay, std::move(done));
}

void Lease::present(SharedChallenge challenge, Done done) {
  begin_round(std::move(challenge));
  wait({}, std::move(done));
}

void Lease::withdraw() {
  if (!challenge_) return;
  done_ = nullptr;
  begin_round(std::nullopt);
  link_.request_exchange(name_);
}

void Lease::linger() { release_at_ = link_.loop().now() + kLinger; }

void Lease::release() {
  if (intent_ == Intent::watch) return;
  intent_ = Intent::release;
  done_ = nullptr;
  challenge_.reset();
  release_at_.reset();
  timer_.cancel();
  link_.request_exchange(name_);
}

void Lease::begin_round(std::optional<SharedChallenge> challenge) {
  round_ = unique_token();
  challenge_ = std::move(challenge);
}

void Lease::wait(Duration delay, Done done) {
  done_ = std::move(done);
  wait_from_ = link_.loop().unpaused_now() + delay;
  link_.loop().arm(timer_, link_.is_down() ? Duration() : delay);
}

// Renewals come from the loop, so a manager that hangs loses its leases.
void Lease::tick() {
  io::Loop& loop = link_.loop();
  if (release_at_ && loop.now() >= *release_at_) return release();
  loop.arm(timer_, done_ ? kConfirmationPoll : kLeaseRenewal);
  link_.request_exchange(name_);
  if (done_ && (link_.is_down() || loop.unpaused_now() >= wait_from_ + kRoundPatience)) {
    intent_ = Intent::hold;
    finish_wait();
  }
}

void Lease::finish_wait() { std::exchange(done_, nullptr)(); }

void Lease::fill(Exchange& exchange) {
  const bool is_early = intent_ == Intent::claim && link_.loop().unpaused_now() < wait_from_;
  exchange.intent = sent_ = is_early ? Intent::watch : intent_;
  exchange.token = token_;
  exchange.round = round_;
  exchange.challenge = challenge_;
}

void Lease::take(const LeaseView& lease) {
  const bool is_mine = !token_.empty() && lease.holder == token_;
  if (intent_ == Intent::watch && is_mine) {
    // Redis has run an exchange that had been given up.
    intent_ = Intent::release;
    return link_.request_exchange(name_);
  }
  if (sent_ != intent_) return;
  if (lease.is_blocked) {
    wait_from_ = link_.loop().unpaused_now() + kBlockedPause;
    return;
  }
  if (intent_ == Intent::release || (intent_ == Intent::claim && !is_mine)) {
    intent_ = Intent::watch;
    timer_.cancel();
  }
  const bool is_confirmed = lease.round == round_ && lease.is_confirmed && link_.knows_members();
  if (!done_ || (is_mine && !is_confirmed)) return;
  if (is_mine) intent_ = Intent::hold;
  finish_wait();
}

}  // namespace proxyd::manager
