#include "handlers/backend/call_slot.h"

#include "handlers/backend/faults.h"

namespace proxyd::backend {
namespace {

constexpr Duration kTimeToHearOfGrant = std::chrono::milliseconds(100);

const http::Fault& refusal_for(balance::SlotHandle::State state) {
  using State = balance::SlotHandle::State;
  switch (state) {
    case State::waiting: return faults::kQueueTimeout;
    case State::resolving: return faults::kResolveTimeout;
    case State::queue_full: return faults::kQueueFull;
    case State::evicted: return faults::kEvicted;
    case State::unresolved: return faults::kUnresolved;
    default: return faults::kNoServer;
  }
}

}  // namespace

void CallSlot::acquire(const balance::SlotRequest& request) {
  since_ = loop_.now();
  pool_.request(handle_, request);
  on_change();
}

void CallSlot::release() {
  timeout_.cancel();
  const State state = handle_.state();
  if (state == State::empty) return;
  if (params_ != nullptr)
    (state == State::granted ? params_->trace.at_backend : params_->trace.queued) += loop_.now() - since_;
  handle_.release(loop_.now());
}

void CallSlot::detach() { std::exchange(params_, nullptr)->trace.at_backend += loop_.now() - since_; }

void CallSlot::on_change() {
  const State state = handle_.state();
  if (state == State::waiting) {
    loop_.arm_at(timeout_, since_ + params_->settings.queue.timeout);
    return observer_.on_slot_queued();
  }
  if (state == State::resolving) return loop_.arm_at(timeout_, since_ + params_->settings.connect_timeout);
  timeout_.cancel();
  if (state != State::granted) return observer_.on_slot_refused(refusal_for(state));
  const Instant now = loop_.now();
  params_->trace.queued += now - std::exchange(since_, now);
  observer_.on_slot_granted();
}

void CallSlot::on_timeout() {
  const State state = handle_.state();
  if (state == State::waiting) {
    // A wait for a name to resolve may have turned into a wait for a slot, which has its own timeout.
    if (loop_.now() < since_ + params_->settings.queue.timeout) return on_change();
    if (handle_.ask_for_late_grant(loop_.now())) return loop_.arm(timeout_, kTimeToHearOfGrant);
    handle_.note_timeout(loop_.now());
  }
  observer_.on_slot_refused(refusal_for(state));
}

}  // namespace proxyd::backend
