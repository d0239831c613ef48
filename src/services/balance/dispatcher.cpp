#include "services/balance/dispatcher.h"

#include <algorithm>

#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

using State = SlotHandle::State;

constexpr Duration kLongestLockOut = std::chrono::seconds(5);

bool is_pending(State state) { return state == State::waiting || state == State::resolving; }

}  // namespace

Dispatcher::Dispatcher(Layout& board, const ipc::LocalWorker& local_worker, Callback wake_self, Instant now)
    : board_(board),
      records_(board.records),
      local_worker_(local_worker),
      bells_{local_worker, wake_self},
      lock_(board.mutex, local_worker),
      now_(std::max(now, board.clock)) {
  board_.clock = now_;
  catch_up();
}

Dispatcher::Bells::~Bells() {
  for (uint32_t worker_index = 0; worker_index < end; ++worker_index) {
    if (!workers[worker_index]) continue;
    if (worker_index == ipc::worker_index_of(local_worker.id())) {
      wake_self();
    } else {
      ipc::LocalWorker::wake(local_worker.worker_table().entries[worker_index]);
    }
  }
}

Dispatcher::Outcome Dispatcher::admit(SlotHandle& ticket, const SlotRequest& slot_request) {
  if (records_.is_full()) return {State::queue_full};
  const Choice choice = choose_for(slot_request);
  const bool granted = choice.state == State::granted;
  if (!granted) {
    if (!is_pending(choice.state)) return {choice.state};
    if (!make_room(slot_request, choice.state)) return {State::queue_full};
  }
  const RecordIndex index = records_.take();
  Record& record = records_[index];
  record.state.store(choice.state, std::memory_order_relaxed);
  record.heard = granted;
  record.server = static_cast<uint8_t>(choice.server);
  record.since = now_;
  record.ticket = &ticket;
  record.slot_request = slot_request;
  publish(record.owner, local_worker_.id());
  if (!granted) {
    board_.queue.add(records_, index);
    const FairLines* lines = board_.queue.lines_for(slot_request);
    return {choice.state, index, {}, lines != nullptr ? std::optional(lines->turns()) : std::nullopt};
  }
  count_grant(record);
  return {State::granted, index, board_.servers.id_of(choice.server)};
}

Choice Dispatcher::choose_for(const SlotRequest& slot_request) {
  return must_await_primary(slot_request) ? Choice{State::resolving}
                                          : choose(board_.servers, settings(), slot_request, now_);
}

bool Dispatcher::must_await_primary(const SlotRequest& slot_request) {
  if (!awaits_primary()) return false;
  const bool may_move = settings().balance == config::Balance::ip_hash && board_.name_wait.is_at_start;
  return may_move || !has_primary_for(board_.servers, slot_request, now_);
}

// Whether a waiter would be granted a free slot of that server.
bool Dispatcher::can_go_to(uint32_t server, const Record& record) {
  if (settings().balance == config::Balance::ip_hash && record.server != server) return false;
  return !is_stalled(record) && !must_await_primary(record.slot_request) &&
         candidates_for(board_.servers, record.slot_request, now_)[server];
}

// With ip_hash, a key can reach only one server's slots.
bool Dispatcher::holds_most_slots(FairKey key) const {
  const bool hashed = settings().balance == config::Balance::ip_hash;
  return 2 * board_.holders.held_by(key) > (hashed ? settings().slots : board_.holders.total());
}

bool Dispatcher::awaits_primary() const {
  return board_.servers.expects_more() && now_ < board_.name_wait.until && board_.plan.awaits_primary();
}

bool Dispatcher::make_room(const SlotRequest& slot_request, State state) {
  const uint32_t places = state == State::resolving ? config::kLongestQueue : settings().queue_size;
  if (slot_request.is_retry || board_.queue.size() < places) return true;
  if (const RecordIndex victim = board_.queue.giving_way_to(slot_request, queue_context()); victim != 0) {
    decide(victim, {State::pushed_out});
    return true;
  }
  if (board_.queue.size() > 0 || board_.queue.lines_for(slot_request) == nullptr) return false;
  // With `queue.size: 0` there is no place to take. So one request may wait all the same, while another key
  // holds most of the slots, and either asks for more or has one to spare.
  if (!holds_most_slots(slot_request.fair_key)) {
    const std::optional<FairKey> holder = board_.holders.largest();
    return holds_most_slots(board_.greedy_key) ||
           (holder && holds_most_slots(*holder) && board_.holders.outweighs(*holder, slot_request.fair_key));
  }
  board_.greedy_key = slot_request.fair_key;
  return false;
}

void Dispatcher::count_grant(Record& record) {
  ++board_.servers[record.server].granted;
  record.tallied = Tallied::no;
  if (settings().has_slots()) board_.holders.add(record);
}

void Dispatcher::decide(RecordIndex index, Choice choice) {
  Record& record = records_[index];
  FairLines* const lines = board_.queue.lines_for(record.slot_request);
  if (lines != nullptr && choice.state == State::granted) lines->note_turn(record, now_);
  board_.queue.remove(records_, index);
  record.server = static_cast<uint8_t>(choice.server);
  publish(record.state, choice.state);
  if (choice.state == State::granted) count_grant(record);
  announce(index);
}

void Dispatcher::announce(RecordIndex index) {
  const uint32_t worker_index = ipc::worker_index_of(records_[index].owner);
  Lane& lane = board_.lanes[worker_index];
  if (lane.decided.empty()) {
    lane.decided_since = now_;
    bells_.workers[worker_index] = true;
    bells_.end = std::max(bells_.end, worker_index + 1);
  }
  lane.decided.append(records_, &Record::in_list, index);
}

Dispatcher::Outcome Dispatcher::hear() {
  Lane& lane = board_.lane_of(local_worker_.id());
  const RecordIndex index = lane.decided.first;
  Record& record = records_[index];
  const State state = record.state;
  lane.decided.unlink(records_, &Record::in_list, index);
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
    board_.lane_of(record.owner).decided.unlink(records_, &Record::in_list, index);
  }
  if (granted) board_.holders.remove(record);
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
  const RecordFilter can_go = [this, server](const Record& record) { return can_go_to(server, record); };
  while (freed.in_use() < settings().slots) {
    const RecordIndex index = board_.queue.next(queue_context(), can_go);
    if (index == 0) return;
    const Choice choice = choose_for(records_[index].slot_request);
    if (choice.state != State::granted) return review();  // it waited for a name, and has another server
    decide(index, choice);
  }
}

std::optional<SlotClaim> Dispatcher::slot_to_reclaim() {
  const std::optional<FairKey> holder = board_.holders.largest();
  if (!holder || !holds_most_slots(*holder)) return std::nullopt;
  const Instant since = now_ - std::min(settings().queue_timeout / 2, kLongestLockOut);
  const RecordIndex index = board_.queue.waiting_behind(*holder, since, queue_context());
  if (index == 0) return std::nullopt;
  const Record& waiter = records_[index];
  if (!board_.holders.outweighs(*holder, waiter.slot_request.fair_key)) return std::nullopt;
  SlotClaim claim{*holder, since};
  for (const uint8_t server : board_.servers.listed())
    claim.servers[server] = board_.servers[server].in_use() == settings().slots && can_go_to(server, waiter);
  return claim;
}

void Dispatcher::review() {
  board_.next_review = board_.servers.next_return(now_);
  if (awaits_primary()) board_.next_review = std::min(board_.next_review, board_.name_wait.until);
  const uint32_t waiting = serve_waiters();
  if (waiting < board_.queue.size()) seat_resolved(waiting);
  open_lock_free_path();
}

// Servers seldom change, so this takes the waiters in order of arrival, which needs only one pass.
// Returns how many are left that have a place of queue.size's.
uint32_t Dispatcher::serve_waiters() {
  const bool hashed = settings().balance == config::Balance::ip_hash;
  bool all_full = false;
  uint32_t waiting = 0;
  board_.queue.for_each(records_, [&](RecordIndex index) {
    Record& record = records_[index];
    const bool takes_any = !hashed && record.slot_request.avoid.none();
    if (!is_stalled(record) && !(takes_any && all_full)) {
      const Choice choice = choose_for(record.slot_request);
      record.server = static_cast<uint8_t>(choice.server);
      if (takes_any && choice.state == State::waiting) all_full = true;
      if (!is_pending(choice.state)) decide(index, choice);
    }
    if (record.state == State::waiting) ++waiting;
  });
  return waiting;
}

// Those that waited for a name, and now find its servers full, need a place like any other.
void Dispatcher::seat_resolved(uint32_t waiting) {
  board_.queue.for_each(records_, [&](RecordIndex index) {
    Record& record = records_[index];
    if (record.state != State::resolving || is_stalled(record)) return;
    if (choose_for(record.slot_request).state == State::resolving) return;
    if (record.slot_request.is_retry || waiting < settings().queue_size) {
      record.state = State::waiting;
      ++waiting;
    } else {
      decide(index, {State::queue_full});
    }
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
    if (local_worker_.worker_table().is_alive(lane.owner)) total += lane.lock_free[server];
  }
  board_.servers[server].lock_free = total;
}

}  // namespace proxyd::balance
