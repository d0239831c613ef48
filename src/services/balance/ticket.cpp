// A ticket's life, as its own worker sees it.

#include "services/balance/board.h"
#include "services/balance/dispatcher.h"

namespace proxyd::balance {

using State = Ticket::State;

Ticket::~Ticket() {
  // The board goes by the latest time that it has been told.
  if (board_ != nullptr) board_->give_back(*this, Instant());
}

State Ticket::state() const {
  // Going on to wait for a slot is no decision, so nothing announces it.
  const bool resolved =
      state_ == State::resolving && board_->shared_.records[record_].state == State::waiting;
  return resolved ? State::waiting : state_;
}

void Ticket::release(Instant now) {
  if (state_ == State::granted) board_->lane_.meter.count_service(now - since_, now);
  if (board_ != nullptr) board_->give_back(*this, now);
  state_ = State::empty;
}

void Ticket::note_departure(Instant now) {
  const std::optional<uint32_t> turns = std::exchange(turns_at_arrival_, {});
  if (!turns || board_ == nullptr) return;
  const Dispatcher dispatcher = board_->lock(now);
  const Record& record = board_->shared_.records[record_];
  Duration waited = dispatcher.now() - record.since;
  // A short wait before a long service says little about how long clients will wait.
  if (state_ == State::granted) waited = std::min(waited, 2 * (since_ - record.since));
  board_->shared_.queue.lines_for(record.wish)->note_departure(record, waited, *turns, dispatcher.now());
}

void Ticket::note_timeout(Instant now) {
  const std::optional<uint32_t> turns = std::exchange(turns_at_arrival_, {});
  if (!turns || !is_pending()) return;
  const Dispatcher dispatcher = board_->lock(now);
  const Record& record = board_->shared_.records[record_];
  board_->shared_.queue.lines_for(record.wish)
      ->note_timeout(record.wish.fair_key, dispatcher.now() - record.since, *turns, dispatcher.now());
}

void Board::request(Ticket& ticket, const Wish& wish, Instant now) {
  PROXYD_CHECK(ticket.board_ == nullptr);
  if (!wish.is_retry) {
    lane_.meter.count_arrival(now);
    ipc::add_alone(lane_.requests);
  }
  ticket.is_retry_ = wish.is_retry;
  ticket.since_ = now;
  ticket.turns_at_arrival_.reset();
  if (!enter_without_lock(ticket, wish)) {
    const Dispatcher::Outcome outcome = lock(now).admit(ticket, wish);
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
bool Board::enter_without_lock(Ticket& ticket, const Wish& wish) {
  const ServerId sole = shared_.sole_server;
  if (sole.serial == 0 || wish.avoid[sole.index]) return false;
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

void Board::leave_without_lock(ServerId server, Instant now) {
  --lane_.lock_free[server.index];
  if (shared_.sole_server.load() != server) lock(now).release_lock_free(server.index);
}

void Board::begin_service(Ticket& ticket, Instant now) {
  if (ticket.is_retry_) ipc::add_alone(lane_.retries);
  lane_.meter.count_wait(now - std::exchange(ticket.since_, now), now);
}

void Board::give_back(Ticket& ticket, Instant now) {
  if (ticket.is_pending()) --waiters_;
  ticket.board_ = nullptr;
  ticket.state_ = State::empty;
  if (ticket.record_ == 0) return leave_without_lock(ticket.server_, now);
  lock(now).release(ticket.record_);
}

void Board::poll(Instant now) {
  bool destroyed = false;
  bool more = true;
  // One at a time, since a callback may release any ticket; and only so many, since it may ask again.
  for (size_t turns = waiters_; more && turns > 0; --turns) {
    const Ticket* ticket = next_decided(now, more);
    if (ticket == nullptr) return;
    destroyed_ = &destroyed;
    ticket->on_decided_();
    if (destroyed) return;
    destroyed_ = nullptr;
  }
  if (more && has_waiters()) wake_self_();
}

Ticket* Board::next_decided(Instant now, bool& more) {
  Dispatcher dispatcher = lock(now);
  if (lane_.decided.empty()) return nullptr;
  Ticket& ticket = *shared_.records[lane_.decided.first].ticket;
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

void Board::on_bell() {
  if (has_waiters()) wake_self_();
}

}  // namespace proxyd::balance
