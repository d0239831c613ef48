#include "services/balance/wait_queue.h"

#include <algorithm>

#include "services/balance/publish.h"

namespace proxyd::balance {

bool WaitQueue::is_newest_first(const Context& context) const {
  for (size_t rank = 0; rank < kRanks; ++rank) {
    if (ranks_[rank].empty() || !takes_turns(rank, context)) continue;
    if (schedulers_[rank / 2].is_newest_first(context.now)) return true;
  }
  return false;
}

Duration WaitQueue::oldest_wait(RecordTable& records, Instant now) const {
  Duration longest{};
  for (const IndexList& rank : ranks_) {
    if (!rank.empty()) longest = std::max(longest, now - records[rank.first].since);
  }
  return longest;
}

FairScheduler* WaitQueue::scheduler_for(const SlotRequest& slot_request) {
  const size_t rank = rank_of(slot_request);
  return has_scheduler(rank) ? &schedulers_[rank / 2] : nullptr;
}

void WaitQueue::add(RecordTable& records, RecordIndex index) {
  const size_t rank = rank_of(records[index].slot_request);
  ranks_[rank].append(records, &SlotRecord::in_list, index);
  ++size_;
  if (!has_scheduler(rank)) return;
  publish(has_used_scheduler_[rank / 2], true);
  schedulers_[rank / 2].add(records, index);
}

void WaitQueue::remove(RecordTable& records, RecordIndex index) {
  const size_t rank = rank_of(records[index].slot_request);
  ranks_[rank].unlink(records, &SlotRecord::in_list, index);
  --size_;
  if (has_scheduler(rank)) schedulers_[rank / 2].remove(records, index);
}

void WaitQueue::clear() {
  ranks_ = {};
  size_ = 0;
  for (size_t priority = 0; priority < kClientPriorities; ++priority) {
    if (has_used_scheduler_[priority]) schedulers_[priority].clear();
  }
}

RecordIndex WaitQueue::next(const Context& context, const RecordFilter& can_go) {
  for (size_t rank = 0; rank < kRanks; ++rank) {
    if (ranks_[rank].empty()) continue;
    const RecordIndex index = takes_turns(rank, context)
                                  ? schedulers_[rank / 2].next(ranks_[rank], can_go, context)
                                  : context.records.find_first(ranks_[rank], &SlotRecord::in_list, can_go);
    if (index != 0) return index;
  }
  return 0;
}

RecordIndex WaitQueue::victim_for(const SlotRequest& slot_request, const Context& context) const {
  const size_t own = rank_of(slot_request);
  for (size_t rank = kRanks - 1; rank > own; --rank) {
    if (ranks_[rank].empty()) continue;
    return has_scheduler(rank) ? schedulers_[rank / 2].last_of_longest(context) : ranks_[rank].last;
  }
  if (!has_scheduler(own) || ranks_[own].empty()) return 0;
  return schedulers_[own / 2].victim_for(slot_request.fair_key, context);
}

RecordIndex WaitQueue::starved_by(FairKey holder, Instant since, const Context& context) {
  size_t rank = 0;
  while (rank < kRanks && ranks_[rank].empty()) ++rank;
  if (rank / 2 >= kClientPriorities) return 0;
  if (!takes_turns(rank, context)) {
    const SlotRecord& first = context.records[ranks_[rank].first];
    return first.slot_request.fair_key != holder && first.since <= since ? ranks_[rank].first : 0;
  }
  const RecordIndex waiter = schedulers_[rank / 2].starved_waiter(holder, since);
  if (waiter != 0) schedulers_[rank / 2].send_to_back(holder, context.now);
  return waiter;
}

}  // namespace proxyd::balance
