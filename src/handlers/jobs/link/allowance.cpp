#include "handlers/jobs/link/allowance.h"

namespace proxyd::jobs {
namespace {

// The grace grows with the body, since whoever resumes it has the store read all of it again.
constexpr std::chrono::milliseconds kShortestGrace{250};
constexpr uint64_t kBytesPerMillisecond = 64 * kKiB;

}  // namespace

bool Allowance::Claim::ask(Allowance& allowance, ClientKey client, uint64_t amount) {
  release();
  allowance_ = &allowance;
  client_ = client;
  wanted_ = amount;
  if (allowance.waiting_.empty() && allowance.has_room_for(amount)) {
    allowance.holdings_.set(held_, client, amount);
    return true;
  }
  allowance.waiting_.push(*this, client);
  allowance.serve_waiting();
  return false;
}

void Allowance::Claim::resize(uint64_t amount) {
  if (allowance_ == nullptr) return;
  allowance_->holdings_.set(held_, client_, amount);
  allowance_->serve_waiting();
}

void Allowance::Claim::allow_recall(uint64_t body_size) {
  if (allowance_ == nullptr) return;
  allowance_->loop_.arm(grace_, kShortestGrace + std::chrono::milliseconds(body_size / kBytesPerMillisecond));
}

void Allowance::Claim::become_recallable() {
  allowance_->recallable_.push_back(*this);
  allowance_->serve_waiting();
}

void Allowance::Claim::release() {
  Allowance* const allowance = allowance_;
  let_go();
  if (allowance != nullptr) allowance->serve_waiting();
}

void Allowance::Claim::let_go() {
  allowance_ = nullptr;
  held_.release();
  leave_queue();
  ListNode<Claim>::unlink();
  granted_.cancel();
  recalled_.cancel();
  grace_.cancel();
}

void Allowance::serve_waiting() {
  while (Claim* const next = waiting_.front()) {
    if (has_room_for(next->wanted_)) {
      waiting_.pop();
      holdings_.set(next->held_, next->client_, next->wanted_);
      loop_.defer(next->granted_);
    } else if (!recall_one()) {
      return;
    }
  }
}

bool Allowance::recall_one() {
  Claim* chosen = recallable_.front();
  if (chosen == nullptr) return false;
  for (Claim& claim : recallable_) {
    if (Holdings::held_with(claim.held_) > Holdings::held_with(chosen->held_)) chosen = &claim;
  }
  chosen->let_go();
  loop_.defer(chosen->recalled_);
  return true;
}

}  // namespace proxyd::jobs
