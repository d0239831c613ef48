#include "services/balance/dispatcher.h"

#include <algorithm>
#include <vector>

#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

using State = SlotHandle::State;

constexpr Duration kLongestLockOut = std::chrono::seconds(5);

bool is_pending(State state) { return state == State::waiting || state == State::resolving; }

// A worker with waiters polls every 100 ms, even if it misses a wake-up.
constexpr Duration kStallTimeout = std::chrono::milliseconds(500);
constexpr Duration kStallCheckInterval = std::chrono::milliseconds(100);
constexpr Duration kSizingInterval = std::chrono::milliseconds(2);

}  // namespace

Dispatcher::Dispatcher(BackendState& shared, const ipc::LocalWorker& local_worker, Callback wake_self,
                       Instant now)
    : shared_(shared),
      records_(shared.records),
      local_worker_(local_worker),
      wake_ups_{local_worker, wake_self},
      lock_(shared.mutex, local_worker),
      now_(std::max(now, shared.clock)) {
  shared_.clock = now_;
  recover();
}

Dispatcher::WakeUps::~WakeUps() {
  for (uint32_t worker_index = 0; worker_index < end; ++worker_index) {
    if (!workers[worker_index]) continue;
    if (worker_index == ipc::worker_index_of(local_worker.id())) {
      wake_self();
    } else {
      ipc::LocalWorker::wake(local_worker.worker_table().entries[worker_index]);
    }
  }
}

Dispatcher::Outcome Dispatcher::admit(SlotHandle& handle, const SlotRequest& slot_request) {
  if (records_.is_full()) return {State::queue_full};
  Choice choice = choose_for(slot_request);
  // While requests wait, recover() has done this.
  if (choice.state == State::waiting && settings().slots.is_auto && shared_.queue.size() == 0) {
    note_demand();
    choice = choose_for(slot_request);
  }
  const bool granted = choice.state == State::granted;
  if (!granted) {
    if (!is_pending(choice.state)) return {choice.state};
    if (!make_room(slot_request, choice.state)) return {State::queue_full};
  }
  const RecordIndex index = records_.take();
  SlotRecord& record = records_[index];
  record.state.store(choice.state, std::memory_order_relaxed);
  record.acknowledged = granted;
  record.server = static_cast<uint8_t>(choice.server);
  record.activity = Activity::uncounted;
  record.since = now_;
  record.handle = &handle;
  record.slot_request = slot_request;
  publish(record.owner, local_worker_.id());
  if (!granted) {
    shared_.queue.add(records_, index);
    const FairScheduler* scheduler = shared_.queue.scheduler_for(slot_request);
    return {choice.state, index, {}, scheduler != nullptr ? std::optional(scheduler->turns()) : std::nullopt};
  }
  count_grant(record);
  sizer().on_grant(index);
  return {State::granted, index, shared_.servers.id_of(choice.server)};
}

Choice Dispatcher::choose_for(const SlotRequest& slot_request) {
  return must_await_primary(slot_request) ? Choice{State::resolving}
                                          : choose(shared_.servers, settings(), slot_request, now_);
}

bool Dispatcher::must_await_primary(const SlotRequest& slot_request) {
  if (!awaits_primary()) return false;
  const bool may_move = settings().hash_of(slot_request) && shared_.dns_wait.is_at_start;
  return may_move || !has_primary_for(shared_.servers, slot_request, now_);
}

// Whether the waiter would be granted a free slot of `server`.
bool Dispatcher::can_go_to(uint32_t server, const SlotRecord& record) {
  if (settings().hash_of(record.slot_request) && record.server != server) return false;
  return !is_stalled(record) && !must_await_primary(record.slot_request) &&
         candidates_for(shared_.servers, record.slot_request, now_)[server];
}

// With a hash, a client's requests may all be tied to one server's slots.
bool Dispatcher::holds_most_slots(FairKey key) const {
  if (!settings().uses_hashes()) return 2 * shared_.holders.held_by(key) > shared_.holders.total();
  uint32_t fewest = settings().slots.max;
  for (const uint8_t server : shared_.servers.listed())
    fewest = std::min(fewest, shared_.servers[server].slots);
  return 2 * shared_.holders.held_by(key) > fewest;
}

bool Dispatcher::awaits_primary() const {
  return shared_.servers.expects_more() && now_ < shared_.dns_wait.until && shared_.resolved.awaits_primary();
}

// Until a server has proved to be saturated, the requests that it might yet take wait beyond `queue.size`.
uint32_t Dispatcher::places_for(const SlotRequest& slot_request, State state) {
  if (state == State::resolving) return config::kLongestQueue;
  uint32_t places = settings().queue_size;
  if (!settings().slots.is_auto || shared_.queue.size() < places) return places;
  const std::bitset<kMostServers> candidates = candidates_for(shared_.servers, slot_request, now_);
  for (const uint8_t server : shared_.servers.listed()) {
    if (candidates[server] && sizer().may_grow(server))
      places += settings().slots.max - shared_.servers[server].in_use();
  }
  return std::min(places, config::kLongestQueue);
}

void Dispatcher::note_demand() {
  shared_.next_sizing = now_ + kSizingInterval;
  for (const uint8_t server : shared_.servers.listed()) {
    if (sizer().on_demand(server)) grant_free_slots(server);
    if (settings().order != config::QueueOrder::fifo && sizer().wants_quick_scout(server))
      send_quick_scout(server);
  }
}

// It takes no waiter's turn, since it goes beyond the server's slots.
void Dispatcher::send_quick_scout(uint32_t server) {
  const SlotSizer sized = sizer();
  const RecordIndex index = shared_.queue.next(queue_context(), [&](const SlotRecord& record) {
    return sized.has_quick_target(server, record) && can_go_to(server, record);
  });
  if (index != 0) decide(index, {State::granted, server});
}

bool Dispatcher::grant_late(RecordIndex index) {
  const SlotRecord& record = records_[index];
  if (!settings().slots.is_auto || record.state != State::waiting) return record.state == State::granted;
  for (const uint8_t server : shared_.servers.listed()) {
    if (!can_go_to(server, record) || !sizer().make_room(server)) continue;
    decide(index, {State::granted, server});
    grant_free_slots(server);
    return true;
  }
  return false;
}

bool Dispatcher::make_room(const SlotRequest& slot_request, State state) {
  if (slot_request.is_retry || shared_.queue.size() < places_for(slot_request, state)) return true;
  if (const RecordIndex victim = shared_.queue.victim_for(slot_request, queue_context()); victim != 0) {
    decide(victim, {State::evicted});
    return true;
  }
  if (shared_.queue.size() > 0 || shared_.queue.scheduler_for(slot_request) == nullptr) return false;
  // With `queue.size: 0` there is no waiter to evict. One request may wait anyway, if another key holds most
  // of the slots and either is asking for more or has a slot to spare.
  if (!holds_most_slots(slot_request.fair_key)) {
    const std::optional<FairKey> holder = shared_.holders.largest();
    return holds_most_slots(shared_.greedy_key) ||
           (holder && holds_most_slots(*holder) &&
            shared_.holders.has_spare_over(*holder, slot_request.fair_key));
  }
  shared_.greedy_key = slot_request.fair_key;
  return false;
}

void Dispatcher::count_grant(SlotRecord& record) {
  ++shared_.servers[record.server].granted;
  record.counted = Counted::no;
  if (settings().has_slots()) shared_.holders.add(record);
}

void Dispatcher::decide(RecordIndex index, Choice choice) {
  SlotRecord& record = records_[index];
  FairScheduler* const scheduler = shared_.queue.scheduler_for(record.slot_request);
  if (scheduler != nullptr && choice.state == State::granted) scheduler->note_turn(record, now_);
  shared_.queue.remove(records_, index);
  record.server = static_cast<uint8_t>(choice.server);
  record.activity = Activity::uncounted;
  publish(record.state, choice.state);
  if (choice.state == State::granted) {
    count_grant(record);
    sizer().on_grant(index);
  }
  notify_owner(index);
}

void Dispatcher::notify_owner(RecordIndex index) {
  const uint32_t worker_index = ipc::worker_index_of(records_[index].owner);
  PerWorker& worker = shared_.workers[worker_index];
  if (worker.decided.empty()) {
    worker.decided_since = now_;
    wake_ups_.workers[worker_index] = true;
    wake_ups_.end = std::max(wake_ups_.end, worker_index + 1);
  }
  worker.decided.append(records_, &SlotRecord::in_list, index);
}

Dispatcher::Outcome Dispatcher::take_decision() {
  PerWorker& worker = shared_.worker_of(local_worker_.id());
  const RecordIndex index = worker.decided.first;
  SlotRecord& record = records_[index];
  const State state = record.state;
  worker.decided.unlink(records_, &SlotRecord::in_list, index);
  worker.decided_since = now_;
  if (state != State::granted) {
    records_.free(index);
    return {state};
  }
  record.acknowledged = true;
  return {state, index, shared_.servers.id_of(record.server)};
}

void Dispatcher::release(RecordIndex index, const SlotUse& use) {
  const SlotRecord& record = records_[index];
  const bool granted = record.state == State::granted;
  const uint32_t server = record.server;
  if (record.is_queued()) {
    shared_.queue.remove(records_, index);
  } else if (!record.acknowledged) {
    shared_.worker_of(record.owner).decided.unlink(records_, &SlotRecord::in_list, index);
  }
  if (granted) {
    shared_.holders.remove(record);
    sizer().on_release(index, use);
  }
  records_.free(index);
  if (!granted) return;
  --shared_.servers[server].granted;
  grant_free_slots(server);
}

void Dispatcher::release_lock_free(uint32_t server) {
  count_lock_free(server);
  grant_free_slots(server);
}

// Only this server has changed, so only waiters that could use it are considered.
void Dispatcher::grant_free_slots(uint32_t server) {
  const Server& freed = shared_.servers[server];
  if (!freed.listed && freed.in_use() == 0 && shared_.servers.is_short_of_room()) {
    return change([&] { shared_.servers.sync_with(shared_.resolved); });
  }
  sizer().resize(server);
  if (shared_.queue.size() == 0 || !freed.is_usable()) return;
  const RecordFilter can_go = [this, server](const SlotRecord& record) { return can_go_to(server, record); };
  while (!freed.is_full()) {
    const RecordIndex index = shared_.queue.next(queue_context(), can_go);
    if (index == 0) return;
    const Choice choice = choose_for(records_[index].slot_request);
    if (choice.state != State::granted) return review();  // it was waiting for DNS, and its server is another
    decide(index, choice);
  }
}

std::optional<ReclaimRequest> Dispatcher::slot_to_reclaim() {
  const std::optional<FairKey> holder = shared_.holders.largest();
  if (!holder || !holds_most_slots(*holder)) return std::nullopt;
  const Instant since = now_ - std::min(settings().queue_timeout / 2, kLongestLockOut);
  const RecordIndex index = shared_.queue.starved_by(*holder, since, queue_context());
  if (index == 0) return std::nullopt;
  const SlotRecord& waiter = records_[index];
  if (!shared_.holders.has_spare_over(*holder, waiter.slot_request.fair_key)) return std::nullopt;
  ReclaimRequest claim{*holder, since};
  for (const uint8_t server : shared_.servers.listed())
    claim.servers[server] =
        shared_.servers[server].in_use() == shared_.servers[server].slots && can_go_to(server, waiter);
  return claim;
}

void Dispatcher::review() {
  shared_.next_review = shared_.servers.next_ejection_end(now_);
  if (awaits_primary()) shared_.next_review = std::min(shared_.next_review, shared_.dns_wait.until);
  for (const uint8_t server : shared_.servers.listed()) sizer().resize(server);
  const uint32_t waiting = serve_waiters();
  if (waiting < shared_.queue.size()) admit_resolved(waiting);
  open_lock_free_path();
}

// Servers seldom change, so this ignores fairness and serves waiters in arrival order, which needs only one
// pass. Returns how many remaining waiters count against `queue.size`.
uint32_t Dispatcher::serve_waiters() {
  bool all_full = false;
  uint32_t waiting = 0;
  shared_.queue.for_each(records_, [&](RecordIndex index) {
    SlotRecord& record = records_[index];
    const bool takes_any = !settings().hash_of(record.slot_request) && record.slot_request.avoid.none();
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

// A request that waited for DNS and then finds the servers full must fit in `queue.size` like any other.
void Dispatcher::admit_resolved(uint32_t waiting) {
  shared_.queue.for_each(records_, [&](RecordIndex index) {
    SlotRecord& record = records_[index];
    if (record.state != State::resolving || is_stalled(record)) return;
    if (choose_for(record.slot_request).state == State::resolving) return;
    if (record.slot_request.is_retry || waiting < places_for(record.slot_request, State::waiting)) {
      record.state = State::waiting;
      ++waiting;
    } else {
      decide(index, {State::queue_full});
    }
  });
}

// A lock-free request increments its counter and then rechecks `sole_server`. This clears `sole_server` and
// then sums the counters. So either the request backs out, or it is counted.
void Dispatcher::close_lock_free_path() {
  const ServerId sole = shared_.sole_server.exchange({});
  if (sole.serial != 0) count_lock_free(sole.index);
}

void Dispatcher::open_lock_free_path() {
  const std::span<const uint8_t> listed = shared_.servers.listed();
  if (settings().has_slots() || listed.size() != 1 || !shared_.servers[listed[0]].is_usable()) return;
  if (awaits_primary()) return;
  shared_.sole_server = shared_.servers.id_of(listed[0]);
}

void Dispatcher::count_sole_server() {
  const ServerId sole = shared_.sole_server;
  if (sole.serial != 0) count_lock_free(sole.index);
}

void Dispatcher::count_lock_free(uint32_t server) {
  uint32_t total = 0;
  for (const PerWorker& worker : shared_.used_workers()) {
    if (local_worker_.worker_table().is_alive(worker.owner)) total += worker.lock_free[server];
  }
  shared_.servers[server].lock_free = total;
}

void Dispatcher::recover() {
  const bool was_stalled = std::exchange(shared_.worker_of(local_worker_.id()).stalled, false);
  if (lock_.needs_repair()) {
    change([&] { rebuild(); });
  } else if (was_stalled || now_ >= shared_.next_review) {
    review();
  }
  if (settings().slots.is_auto && shared_.queue.size() > 0 && now_ >= shared_.next_sizing) note_demand();
  if (now_ < shared_.next_stall_check) return;
  shared_.next_stall_check = now_ + kStallCheckInterval;
  if (revoke_stalled_grants()) change([&] { rebuild(); });
}

// A worker acknowledges a grant only under the lock, so an unacknowledged grant can safely go back to its
// position in the queue.
bool Dispatcher::revoke_stalled_grants() {
  bool taken = false;
  for (PerWorker& worker : shared_.used_workers()) {
    if (worker.decided.empty() || worker.stalled || now_ - worker.decided_since < kStallTimeout) continue;
    if (&worker == &shared_.worker_of(local_worker_.id())) continue;
    for (RecordIndex index = worker.decided.first; index != 0; index = records_[index].in_list.next) {
      if (records_[index].state != SlotHandle::State::granted) continue;
      publish(records_[index].state, SlotHandle::State::waiting);
      taken = true;
    }
    publish(worker.stalled, true);
  }
  return taken;
}

void Dispatcher::rebuild() {
  records_.free_orphans(local_worker_.worker_table());
  shared_.queue.clear();
  shared_.holders.clear();
  for (PerWorker& worker : shared_.used_workers()) worker.decided = {};
  for (uint32_t server = 0; server < shared_.servers.all().size(); ++server) {
    shared_.servers[server].granted = 0;
    sizer().clear_records(server);
    count_lock_free(server);
  }
  std::vector<RecordIndex> living;
  for (RecordIndex index = 1; index <= records_.last_used(); ++index) {
    if (records_[index].owner != ipc::WorkerId::none) living.push_back(index);
  }
  std::ranges::sort(living, {}, [&](RecordIndex index) { return records_[index].sequence; });
  for (const RecordIndex index : living) relink(index);
  shared_.servers.sync_with(shared_.resolved);
}

void Dispatcher::relink(RecordIndex index) {
  SlotRecord& record = records_[index];
  if (record.is_queued()) return shared_.queue.add(records_, index);
  if (record.state == SlotHandle::State::granted) {
    count_grant(record);
    sizer().restore(index);
  }
  if (!record.acknowledged) notify_owner(index);
}

}  // namespace proxyd::balance
