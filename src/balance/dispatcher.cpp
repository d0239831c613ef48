#include "balance/dispatcher.h"

#include <algorithm>

#include "balance/publish.h"

namespace proxyd::balance {
namespace {

using State = Ticket::State;

bool is_pending(State state) { return state == State::waiting || state == State::resolving; }

}  // namespace

Dispatcher::Dispatcher(Layout& board, const ipc::Member& member, Callback wake_self, Instant now)
    : board_(board),
      records_(board.records),
      member_(member),
      bells_{member, wake_self},
      lock_(board.mutex, member),
      now_(std::max(now, board.clock)) {
  board_.clock = now_;
  catch_up();
}

Dispatcher::Bells::~Bells() {
  for (uint32_t seat = 0; seat < end; ++seat) {
    if (!seats[seat]) continue;
    if (seat == ipc::seat_of(member.owner())) {
      wake_self();
    } else {
      ipc::Member::ring(member.roster().seats[seat]);
    }
  }
}

Dispatcher::Outcome Dispatcher::admit(Ticket& ticket, const Wish& wish) {
  if (records_.is_full()) return {State::queue_full};
  const Choice choice = choose_for(wish);
  const bool granted = choice.state == State::granted;
  if (!granted) {
    if (!is_pending(choice.state)) return {choice.state};
    board_.queue.note_arrival(now_);
    if (!make_room(wish, choice.state)) return {State::queue_full};
  }
  const RecordIndex index = records_.take();
  Record& record = records_[index];
  record.state.store(choice.state, std::memory_order_relaxed);
  record.heard = granted;
  record.server = static_cast<uint8_t>(choice.server);
  record.since = now_;
  record.ticket = &ticket;
  record.wish = wish;
  publish(record.owner, member_.owner());
  if (!granted) {
    board_.queue.add(records_, index);
    return {choice.state, index};
  }
  ++board_.servers[choice.server].granted;
  return {State::granted, index, board_.servers.id_of(choice.server)};
}

Choice Dispatcher::choose_for(const Wish& wish) {
  if (awaits_primary()) {
    const bool may_move = settings().balance == config::Balance::ip_hash && board_.name_wait.is_at_start;
    if (may_move || !has_primary_for(board_.servers, wish, now_)) return {State::resolving};
  }
  return choose(board_.servers, settings(), wish, now_);
}

bool Dispatcher::awaits_primary() const {
  return board_.servers.expects_more() && now_ < board_.name_wait.until && board_.plan.awaits_primary();
}

bool Dispatcher::make_room(const Wish& wish, State state) {
  const uint32_t places = state == State::resolving ? config::kLongestQueue : settings().queue_size;
  if (wish.is_retry || board_.queue.size() < places) return true;
  const RecordIndex victim = board_.queue.last_below(wish.priority, is_newest_first());
  if (victim != 0) decide(victim, {State::pushed_out});
  return victim != 0;
}

void Dispatcher::decide(RecordIndex index, Choice choice) {
  Record& record = records_[index];
  board_.queue.remove(records_, index);
  record.server = static_cast<uint8_t>(choice.server);
  publish(record.state, choice.state);
  if (choice.state == State::granted) ++board_.servers[choice.server].granted;
  announce(index);
}

void Dispatcher::announce(RecordIndex index) {
  const uint32_t seat = ipc::seat_of(records_[index].owner);
  Lane& lane = board_.lanes[seat];
  if (lane.decided.empty()) {
    lane.decided_since = now_;
    bells_.seats[seat] = true;
    bells_.end = std::max(bells_.end, seat + 1);
  }
  records_.append(lane.decided, index);
}

Dispatcher::Outcome Dispatcher::hear() {
  Lane& lane = board_.lane_of(member_.owner());
  const RecordIndex index = lane.decided.first;
  Record& record = records_[index];
  const State state = record.state;
  records_.unlink(lane.decided, index);
  lane.decided_since = now_;
  if (state != State::granted) {
    records_.free(index);
    return {state};
  }
  record.heard = true;
  return {state, index, board_.servers.id_of(record.server)};
}

void Dispatcher::release(RecordIndex index) {
  const Record& record = records_[index];
  const bool granted = record.state == State::granted;
  const uint32_t server = record.server;
  if (record.is_queued()) {
    board_.queue.remove(records_, index);
  } else if (!record.heard) {
    records_.unlink(board_.lane_of(record.owner).decided, index);
  }
  records_.free(index);
  if (!granted) return;
  --board_.servers[server].granted;
  hand_on(server);
}

void Dispatcher::release_lock_free(uint32_t server) {
  count_lock_free(server);
  hand_on(server);
}

// Only this server has changed, so only those who could use it need be looked at.
void Dispatcher::hand_on(uint32_t server) {
  const Server& freed = board_.servers[server];
  if (!freed.listed && freed.in_use() == 0 && board_.servers.is_short_of_room()) {
    return change([&] { board_.servers.follow(board_.plan); });
  }
  if (board_.queue.size() == 0 || !freed.is_usable()) return;
  const bool hashed = settings().balance == config::Balance::ip_hash;
  board_.queue.walk(records_, is_newest_first(), [&](RecordIndex index) {
    if (freed.in_use() >= settings().slots) return false;
    const Record& record = records_[index];
    if ((hashed && record.server != server) || is_stalled(record)) return true;
    if (const Choice choice = choose_for(record.wish); choice.state == State::granted) decide(index, choice);
    return true;
  });
}

void Dispatcher::review() {
  board_.next_review = board_.servers.next_return(now_);
  if (awaits_primary()) board_.next_review = std::min(board_.next_review, board_.name_wait.until);
  const uint32_t waiting = serve_waiters();
  if (waiting < board_.queue.size()) seat_resolved(waiting);
  open_lock_free_path();
}

// Returns how many are left that have a place of queue.size's.
uint32_t Dispatcher::serve_waiters() {
  const bool hashed = settings().balance == config::Balance::ip_hash;
  bool all_full = false;
  uint32_t waiting = 0;
  board_.queue.walk(records_, is_newest_first(), [&](RecordIndex index) {
    Record& record = records_[index];
    const bool takes_any = !hashed && record.wish.avoid.none();
    if (!is_stalled(record) && !(takes_any && all_full)) {
      const Choice choice = choose_for(record.wish);
      record.server = static_cast<uint8_t>(choice.server);
      if (takes_any && choice.state == State::waiting) all_full = true;
      if (!is_pending(choice.state)) decide(index, choice);
    }
    if (record.state == State::waiting) ++waiting;
    return true;
  });
  return waiting;
}

// Those that waited for a name, and now find its servers full, need a place like any other.
void Dispatcher::seat_resolved(uint32_t waiting) {
  board_.queue.walk(records_, is_newest_first(), [&](RecordIndex index) {
    Record& record = records_[index];
    if (record.state != State::resolving || is_stalled(record)) return true;
    if (choose_for(record.wish).state == State::resolving) return true;
    if (record.wish.is_retry || waiting < settings().queue_size) {
      record.state = State::waiting;
      ++waiting;
    } else {
      decide(index, {State::queue_full});
    }
    return true;
  });
}

// A request counts itself and then looks at the path again, and this closes the path and then counts. So
// either the request turns back, or it is counted.
void Dispatcher::close_lock_free_path() {
  const ServerId sole = board_.sole_server.exchange({});
  if (sole.serial != 0) count_lock_free(sole.index);
}

void Dispatcher::open_lock_free_path() {
  const std::span<const uint8_t> listed = board_.servers.listed();
  if (settings().has_slots() || listed.size() != 1 || !board_.servers[listed[0]].is_usable()) return;
  if (awaits_primary()) return;
  board_.sole_server = board_.servers.id_of(listed[0]);
}

void Dispatcher::count_sole_server() {
  const ServerId sole = board_.sole_server;
  if (sole.serial != 0) count_lock_free(sole.index);
}

void Dispatcher::count_lock_free(uint32_t server) {
  uint32_t total = 0;
  for (const Lane& lane : board_.used_lanes()) {
    if (member_.roster().is_alive(lane.owner)) total += lane.lock_free[server];
  }
  board_.servers[server].lock_free = total;
}

}  // namespace proxyd::balance
