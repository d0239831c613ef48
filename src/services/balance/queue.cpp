#include "services/balance/queue.h"

#include <algorithm>

#include "services/balance/publish.h"

namespace proxyd::balance {

bool Queue::is_newest_first(const Context& context) const {
  for (size_t rank = 0; rank < kRanks; ++rank) {
    if (ranks_[rank].empty() || !takes_turns(rank, context)) continue;
    if (lines_[rank / 2].is_newest_first(context.now)) return true;
  }
  return false;
}

Duration Queue::oldest_wait(Records& records, Instant now) const {
  Duration longest{};
  for (const IndexList& rank : ranks_) {
    if (!rank.empty()) longest = std::max(longest, now - records[rank.first].since);
  }
  return longest;
}

FairLines* Queue::lines_for(const SlotRequest& slot_request) {
  const size_t rank = rank_of(slot_request);
  return has_lines(rank) ? &lines_[rank / 2] : nullptr;
}

void Queue::add(Records& records, RecordIndex index) {
  const size_t rank = rank_of(records[index].slot_request);
  ranks_[rank].append(records, &Record::in_list, index);
  ++size_;
  if (!has_lines(rank)) return;
  publish(has_used_lines_[rank / 2], true);
  lines_[rank / 2].add(records, index);
}

void Queue::remove(Records& records, RecordIndex index) {
  const size_t rank = rank_of(records[index].slot_request);
  ranks_[rank].unlink(records, &Record::in_list, index);
  --size_;
  if (has_lines(rank)) lines_[rank / 2].remove(records, index);
}

void Queue::clear() {
  ranks_ = {};
  size_ = 0;
  for (size_t priority = 0; priority < kClientPriorities; ++priority) {
    if (has_used_lines_[priority]) lines_[priority].clear();
  }
}

RecordIndex Queue::next(const Context& context, const RecordFilter& can_go) {
  for (size_t rank = 0; rank < kRanks; ++rank) {
    if (ranks_[rank].empty()) continue;
    const RecordIndex index = takes_turns(rank, context)
                                  ? lines_[rank / 2].next(ranks_[rank], can_go, context)
                                  : context.records.find_first(ranks_[rank], &Record::in_list, can_go);
    if (index != 0) return index;
  }
  return 0;
}

RecordIndex Queue::giving_way_to(const SlotRequest& slot_request, const Context& context) const {
  const size_t own = rank_of(slot_request);
  for (size_t rank = kRanks - 1; rank > own; --rank) {
    if (ranks_[rank].empty()) continue;
    return has_lines(rank) ? lines_[rank / 2].last_of_longest(context) : ranks_[rank].last;
  }
  if (!has_lines(own) || ranks_[own].empty()) return 0;
  return lines_[own / 2].giving_way_to(slot_request.fair_key, context);
}

RecordIndex Queue::waiting_behind(FairKey holder, Instant since, const Context& context) {
  size_t rank = 0;
  while (rank < kRanks && ranks_[rank].empty()) ++rank;
  if (rank / 2 >= kClientPriorities) return 0;
  if (!takes_turns(rank, context)) {
    const Record& first = context.records[ranks_[rank].first];
    return first.slot_request.fair_key != holder && first.since <= since ? ranks_[rank].first : 0;
  }
  const RecordIndex waiter = lines_[rank / 2].passed_over(holder, since);
  if (waiter != 0) lines_[rank / 2].send_to_back(holder, context.now);
  return waiter;
}

}  // namespace proxyd::balance
