#include "jobs/link/allowance.h"

namespace proxyd::jobs {

bool Allowance::Claim::ask(Allowance& allowance, uint64_t amount) {
  release();
  allowance_ = &allowance;
  amount_ = amount;
  if (!allowance.waiting_.empty() || !allowance.has_room_for(amount)) {
    allowance.waiting_.push_back(*this);
    return false;
  }
  allowance.taken_ += amount;
  return true;
}

void Allowance::Claim::resize(uint64_t amount) {
  if (allowance_ == nullptr) return;
  allowance_->taken_ = allowance_->taken_ - amount_ + amount;
  amount_ = amount;
  allowance_->serve_waiting();
}

void Allowance::Claim::release() {
  if (allowance_ == nullptr) return;
  if (!linked()) allowance_->taken_ -= amount_;
  unlink();
  granted_.cancel();
  std::exchange(allowance_, nullptr)->serve_waiting();
}

void Allowance::serve_waiting() {
  while (!waiting_.empty() && has_room_for(waiting_.front()->amount_)) {
    Claim& claim = *waiting_.front();
    claim.unlink();
    taken_ += claim.amount_;
    loop_.defer(claim.granted_);
  }
}

}  // namespace proxyd::jobs
