// The part of Dispatcher that deals with workers that have died or stalled.

#include <algorithm>
#include <vector>

#include "services/balance/dispatcher.h"
#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

// A worker with waiters polls every 100 ms, even if it misses the bell.
constexpr Duration kLongestSilence = std::chrono::milliseconds(500);
constexpr Duration kStallCheckInterval = std::chrono::milliseconds(100);

}  // namespace

void Dispatcher::catch_up() {
  const bool was_stalled = std::exchange(board_.lane_of(local_worker_.id()).stalled, false);
  if (lock_.needs_repair()) {
    change([&] { rebuild(); });
  } else if (was_stalled || now_ >= board_.next_review) {
    review();
  }
  if (now_ < board_.next_stall_check) return;
  board_.next_stall_check = now_ + kStallCheckInterval;
  if (take_back_from_stalled()) change([&] { rebuild(); });
}

// A grant is heard of only under the lock, so until then it can safely go back to its place in the queue.
bool Dispatcher::take_back_from_stalled() {
  bool taken = false;
  for (Lane& lane : board_.used_lanes()) {
    if (lane.decided.empty() || lane.stalled || now_ - lane.decided_since < kLongestSilence) continue;
    if (&lane == &board_.lane_of(local_worker_.id())) continue;
    for (RecordIndex index = lane.decided.first; index != 0; index = records_[index].in_list.next) {
      if (records_[index].state != SlotHandle::State::granted) continue;
      publish(records_[index].state, SlotHandle::State::waiting);
      taken = true;
    }
    publish(lane.stalled, true);
  }
  return taken;
}

void Dispatcher::rebuild() {
  records_.free_those_of_the_dead(local_worker_.worker_table());
  board_.queue.clear();
  board_.holders.clear();
  for (Lane& lane : board_.used_lanes()) lane.decided = {};
  for (uint32_t server = 0; server < board_.servers.all().size(); ++server) {
    board_.servers[server].granted = 0;
    count_lock_free(server);
  }
  std::vector<RecordIndex> living;
  for (RecordIndex index = 1; index <= records_.last_used(); ++index) {
    if (records_[index].owner != ipc::WorkerId::none) living.push_back(index);
  }
  std::ranges::sort(living, {}, [&](RecordIndex index) { return records_[index].sequence; });
  for (const RecordIndex index : living) relink(index);
  board_.servers.follow(board_.plan);
}

void Dispatcher::relink(RecordIndex index) {
  Record& record = records_[index];
  if (record.is_queued()) return board_.queue.add(records_, index);
  if (record.state == SlotHandle::State::granted) count_grant(record);
  if (!record.heard) announce(index);
}

}  // namespace proxyd::balance
