#include "handlers/jobs/rpc/fair_semaphore.h"

namespace proxyd::jobs {
namespace {

// The grace period grows with the body, since resuming makes the store read the whole body again.
constexpr std::chrono::milliseconds kMinGrace{250};
constexpr uint64_t kBytesPerMillisecond = 64 * kKiB;

}  // namespace

bool FairSemaphore::Permit::acquire(FairSemaphore& semaphore, ClientKey client, uint64_t amount) {
  release();
  semaphore_ = &semaphore;
  client_ = client;
  wanted_ = amount;
  if (semaphore.waiting_.empty() && semaphore.has_room_for(amount)) {
    semaphore.usage_.set(held_, client, amount);
    return true;
  }
  semaphore.waiting_.push(*this, client);
  semaphore.serve_waiting();
  return false;
}

void FairSemaphore::Permit::resize(uint64_t amount) {
  if (semaphore_ == nullptr) return;
  semaphore_->usage_.set(held_, client_, amount);
  semaphore_->serve_waiting();
}

void FairSemaphore::Permit::allow_revocation(uint64_t body_size) {
  if (semaphore_ == nullptr) return;
  semaphore_->loop_.arm(grace_, kMinGrace + std::chrono::milliseconds(body_size / kBytesPerMillisecond));
}

void FairSemaphore::Permit::become_revocable() {
  semaphore_->revocable_.push_back(*this);
  semaphore_->serve_waiting();
}

void FairSemaphore::Permit::release() {
  FairSemaphore* const semaphore = semaphore_;
  reset();
  if (semaphore != nullptr) semaphore->serve_waiting();
}

void FairSemaphore::Permit::reset() {
  semaphore_ = nullptr;
  held_.release();
  leave_queue();
  ListNode<Permit>::unlink();
  granted_.cancel();
  revoked_.cancel();
  grace_.cancel();
}

void FairSemaphore::serve_waiting() {
  while (Permit* const next = waiting_.front()) {
    if (has_room_for(next->wanted_)) {
      waiting_.pop();
      usage_.set(next->held_, next->client_, next->wanted_);
      loop_.defer(next->granted_);
    } else if (!revoke_one()) {
      return;
    }
  }
}

bool FairSemaphore::revoke_one() {
  Permit* chosen = revocable_.front();
  if (chosen == nullptr) return false;
  for (Permit& permit : revocable_) {
    if (UsageTracker::client_total(permit.held_) > UsageTracker::client_total(chosen->held_))
      chosen = &permit;
  }
  chosen->reset();
  loop_.defer(chosen->revoked_);
  return true;
}

}  // namespace proxyd::jobs
