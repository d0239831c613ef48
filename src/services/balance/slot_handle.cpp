// A ticket's life, as its own worker sees it.

#include "services/balance/dispatcher.h"
#include "services/balance/shared_backend.h"

namespace proxyd::balance {

using State = SlotHandle::State;

SlotHandle::~SlotHandle() {
  // The board goes by the latest time that it has been told.
  if (board_ != nullptr) board_->give_back(*this, Instant());
}

State SlotHandle::state() const {
  // Going on to wait for a slot is no decision, so nothing announces it.
  const bool resolved =
      state_ == State::resolving && board_->shared_.records[record_].state == State::waiting;
  return resolved ? State::waiting : state_;
}

void SlotHandle::release(Instant now) {
  if (state_ == State::granted) board_->lane_.meter.count_service(now - since_, now);
  if (board_ != nullptr) board_->give_back(*this, now);
  state_ = State::empty;
}

void SlotHandle::note_departure(Instant now) {
  const std::optional<uint32_t> turns = std::exchange(turns_at_arrival_, {});
  if (!turns || board_ == nullptr) return;
  const Dispatcher dispatcher = board_->lock(now);
  const Record& record = board_->shared_.records[record_];
  Duration waited = dispatcher.now() - record.since;
  // A short wait before a long service says little about how long clients will wait.
  if (state_ == State::granted) waited = std::min(waited, 2 * (since_ - record.since));
  board_->shared_.queue.lines_for(record.slot_request)
      ->note_departure(record, waited, *turns, dispatcher.now());
}

void SlotHandle::note_timeout(Instant now) {
  const std::optional<uint32_t> turns = std::exchange(turns_at_arrival_, {});
  if (!turns || !is_pending()) return;
  const Dispatcher dispatcher = board_->lock(now);
  const Record& record = board_->shared_.records[record_];
  board_->shared_.queue.lines_for(record.slot_request)
      ->note_timeout(record.slot_request.fair_key, dispatcher.now() - record.since, *turns, dispatcher.now());
}

void SharedBackend::request(SlotHandle& ticket, const SlotRequest& slot_request, Instant now) {
  PROXYD_CHECK(ticket.board_ == nullptr);
  if (!slot_request.is_retry) {
    lane_.meter.count_arrival(now);
    ipc::single_writer_add(lane_.requests);
  }
  ticket.is_retry_ = slot_request.is_retry;
  ticket.since_ = now;
  ticket.turns_at_arrival_.reset();
  if (!enter_without_lock(ticket, slot_request)) {
    const Dispatcher::Outcome outcome = lock(now).admit(ticket, slot_request);
    ticket.state_ = outcome.state;
    ticket.record_ = outcome.record;
    ticket.server_ = outcome.server;
    ticket.turns_at_arrival_ = outcome.turns;
    if (outcome.record == 0) return;
  }
  ticket.board_ = this;
  if (ticket.is_pending()) {
    ++waiters_;
  } else {
    begin_service(ticket, now);
  }
}

// Pairs with Dispatcher::close_lock_free_path().
bool SharedBackend::enter_without_lock(SlotHandle& ticket, const SlotRequest& slot_request) {
  const ServerId sole = shared_.sole_server;
  if (sole.serial == 0 || slot_request.avoid[sole.index]) return false;
  ++lane_.lock_free[sole.index];
  if (shared_.sole_server.load() != sole) {
    leave_without_lock(sole, ticket.since_);
    return false;
  }
  ticket.state_ = State::granted;
  ticket.record_ = 0;
  ticket.server_ = sole;
  return true;
}

void SharedBackend::leave_without_lock(ServerId server, Instant now) {
  --lane_.lock_free[server.index];
  if (shared_.sole_server.load() != server) lock(now).release_lock_free(server.index);
}

void SharedBackend::begin_service(SlotHandle& ticket, Instant now) {
  if (ticket.is_retry_) ipc::single_writer_add(lane_.retries);
  lane_.meter.count_wait(now - std::exchange(ticket.since_, now), now);
}

void SharedBackend::give_back(SlotHandle& ticket, Instant now) {
  if (ticket.is_pending()) --waiters_;
  ticket.board_ = nullptr;
  ticket.state_ = State::empty;
  if (ticket.record_ == 0) return leave_without_lock(ticket.server_, now);
  lock(now).release(ticket.record_);
}

void SharedBackend::poll(Instant now) {
  bool destroyed = false;
  bool more = true;
  // One at a time, since a callback may release any ticket; and only so many, since it may ask again.
  for (size_t turns = waiters_; more && turns > 0; --turns) {
    const SlotHandle* ticket = next_decided(now, more);
    if (ticket == nullptr) return;
    destroyed_ = &destroyed;
    ticket->on_decided_();
    if (destroyed) return;
    destroyed_ = nullptr;
  }
  if (more && has_waiters()) wake_self_();
}

SlotHandle* SharedBackend::next_decided(Instant now, bool& more) {
  Dispatcher dispatcher = lock(now);
  if (lane_.decided.empty()) return nullptr;
  SlotHandle& ticket = *shared_.records[lane_.decided.first].ticket;
  const Dispatcher::Outcome outcome = dispatcher.hear();
  more = !lane_.decided.empty();
  --waiters_;
  ticket.state_ = outcome.state;
  ticket.server_ = outcome.server;
  if (outcome.state == State::granted) {
    begin_service(ticket, now);
  } else {
    ticket.board_ = nullptr;
  }
  return &ticket;
}

void SharedBackend::on_wake_up() {
  if (has_waiters()) wake_self_();
}

}  // namespace proxyd::balance
