#include "services/balance/slot_handle.h"

#include "services/balance/dispatcher.h"
#include "services/balance/shared_backend.h"

namespace proxyd::balance {

using State = SlotHandle::State;

SlotHandle::~SlotHandle() {
  // The Dispatcher substitutes the latest time that it has seen.
  result_ = SlotUse::Result::other;
  if (backend_ != nullptr) backend_->release(*this, Instant());
}

State SlotHandle::state() const {
  // The move from resolving to waiting is not a decision, so the handle is not notified of it.
  const bool resolved =
      state_ == State::resolving && backend_->shared_.records[record_].state == State::waiting;
  return resolved ? State::waiting : state_;
}

void SlotHandle::release(Instant now) {
  if (state_ == State::granted) backend_->own_.meter.count_service(now - since_, now);
  if (backend_ != nullptr) backend_->release(*this, now);
  state_ = State::empty;
}

void SlotHandle::note_departure(Instant now) {
  const std::optional<uint32_t> turns = std::exchange(turns_at_arrival_, {});
  if (!turns || backend_ == nullptr) return;
  const Dispatcher dispatcher = backend_->lock(now);
  const SlotRecord& record = backend_->shared_.records[record_];
  Duration waited = dispatcher.now() - record.since;
  // A short wait before a long service says little about how long clients will wait.
  if (state_ == State::granted) waited = std::min(waited, 2 * (since_ - record.since));
  backend_->shared_.queue.scheduler_for(record.slot_request)
      ->note_departure(record, waited, *turns, dispatcher.now());
}

bool SlotHandle::should_close_connection(Instant now) {
  constexpr Duration kTimeBetweenCloses = std::chrono::milliseconds(10);
  if (state_ != State::granted) return false;
  const Duration late_after =
      backend_->shared_.servers[server_.index].late_after.load(std::memory_order_relaxed);
  if (late_after == Duration() || now - since_ < late_after || now < backend_->next_close_) return false;
  backend_->next_close_ = now + kTimeBetweenCloses;
  return true;
}

bool SlotHandle::ask_for_late_grant(Instant now) {
  return is_pending() && backend_->lock(now).grant_late(record_);
}

void SlotHandle::note_timeout(Instant now) {
  const std::optional<uint32_t> turns = std::exchange(turns_at_arrival_, {});
  if (!turns || !is_pending()) return;
  const Dispatcher dispatcher = backend_->lock(now);
  const SlotRecord& record = backend_->shared_.records[record_];
  backend_->shared_.queue.scheduler_for(record.slot_request)
      ->note_timeout(record.slot_request.fair_key, dispatcher.now() - record.since, *turns, dispatcher.now());
}

}  // namespace proxyd::balance
