#include "services/balance/fair_scheduler.h"

#include <algorithm>
#include <utility>

namespace proxyd::balance {
namespace {

// Bounds the search for a flow that may be served out of turn.
constexpr size_t kMostFlowsSkipped = 64;

// A client that has waited this long is assumed to stay. The margin leaves time for a turn before the
// timeout, unless the patience is the timeout itself.
Duration time_to_outlast(Duration patience, Duration timeout) {
  return patience + (patience < timeout ? std::min(patience / 4, (timeout - patience) / 2) : patience / 4);
}

bool has_outlasted(const SlotRecord& record, Duration patience, const QueueContext& context) {
  return context.now - record.since >= time_to_outlast(patience, context.timeout);
}

bool holds_most_slots(FairKey key, const SlotHolders& holders) {
  return 2 * holders.held_by(key) > holders.total();
}

}  // namespace

bool FairScheduler::is_newest_first(Instant now) const {
  if (counts_.keys() == 0) return false;
  const Index longest = counts_.largest();
  return overall_patience(now) > Duration() ||
         flows_[longest].detector.patience(counts_.count_at(longest), now) > Duration();
}

void FairScheduler::add(RecordTable& records, RecordIndex index) {
  SlotRecord& record = records[index];
  const Index flow = counts_.add(record.slot_request.fair_key);
  record.counted = flow == KeyCounts::kOverflow ? Counted::in_overflow : Counted::by_key;
  if (counts_.count_at(flow) == 1) {
    flows_[flow] = {.waiting_since = record.since};
    if (const OverloadDetector* kept = departures_.detector_of(record.slot_request.fair_key))
      flows_[flow].detector = *kept;
    rotation_.append(flows_, &Flow::in_rotation, flow);
    recency_.append(flows_, &Flow::in_recency, flow);
  } else {
    recency_.move_to_back(flows_, &Flow::in_recency, flow);
  }
  flows_[flow].waiters.append(records, &SlotRecord::in_flow, index);
}

void FairScheduler::remove(RecordTable& records, RecordIndex index) {
  const Index flow = flow_of(records[index]);
  flows_[flow].waiters.unlink(records, &SlotRecord::in_flow, index);
  counts_.subtract(flow);
  if (!flows_[flow].waiters.empty()) return;
  rotation_.unlink(flows_, &Flow::in_rotation, flow);
  recency_.unlink(flows_, &Flow::in_recency, flow);
  if (rotation_.empty()) {
    overall_ = {};
    departures_.reset_detectors();
  } else if (OverloadDetector* kept = departures_.detector_of(records[index].slot_request.fair_key)) {
    *kept = flows_[flow].detector;
  }
}

void FairScheduler::clear() {
  rotation_ = recency_ = {};
  counts_.clear();
}

FairScheduler::Index FairScheduler::flow_of(const SlotRecord& record) const {
  return record.counted == Counted::by_key ? counts_.find(record.slot_request.fair_key)
                                           : KeyCounts::kOverflow;
}

RecordIndex FairScheduler::next(const IndexList& arrivals, const RecordFilter& can_go,
                                const QueueContext& context) {
  const RecordIndex overdue = next_overdue(arrivals, can_go, context);
  return overdue != 0 ? overdue : next_in_turn(arrivals, can_go, context);
}

// Overdue waiters get at most every other grant, so a key that floods the queue gains no more than half of
// the grants.
RecordIndex FairScheduler::next_overdue(const IndexList& arrivals, const RecordFilter& can_go,
                                        const QueueContext& context) {
  if (overall_patience(context.now) > Duration() || std::exchange(served_oldest_last_, false)) return 0;
  const RecordIndex oldest = context.records.find_first(arrivals, &SlotRecord::in_list, can_go);
  if (oldest == 0) return 0;
  const SlotRecord& record = context.records[oldest];
  const Index index = flow_of(record);
  served_oldest_last_ = context.now - record.since >= context.timeout / 2 &&
                        !serves_newest_first(index, record, context) &&
                        !must_yield_turn(index, can_go, context);
  return served_oldest_last_ ? oldest : 0;
}

// With round robin alone, the key whose requests last longest would end up holding every slot.
bool FairScheduler::must_yield_turn(Index index, const RecordFilter& can_go,
                                    const QueueContext& context) const {
  const FairKey key = counts_.key_at(index);
  if (index == KeyCounts::kOverflow || !holds_most_slots(key, context.holders)) return false;
  const uint32_t other = rotation_.first != index ? rotation_.first : flows_[index].in_rotation.next;
  if (other == 0) return false;
  const RecordIndex waiter = context.records.find_first(flows_[other].waiters, &SlotRecord::in_flow, can_go);
  return waiter != 0 && context.holders.has_spare_over(key, context.records[waiter].slot_request.fair_key);
}

RecordIndex FairScheduler::next_in_turn(const IndexList& arrivals, const RecordFilter& can_go,
                                        const QueueContext& context) {
  const Duration patience = overall_patience(context.now);
  for (uint32_t after = rotation_.first; after != 0;) {
    const auto index = static_cast<Index>(std::exchange(after, flows_[after].in_rotation.next));
    const RecordIndex oldest =
        context.records.find_first(flows_[index].waiters, &SlotRecord::in_flow, can_go);
    if (oldest == 0 || must_yield_turn(index, can_go, context)) continue;
    const Duration waited = context.now - flows_[index].waiting_since;
    const bool turns_come_in_time = patience == Duration() || waited < patience / 2;
    if (turns_come_in_time) return next_in(index, oldest, can_go, context);
    if (waited < time_to_outlast(patience, context.timeout)) {
      const RecordIndex other = next_out_of_turn(arrivals, can_go, context);
      return other != 0 ? other : next_in(index, oldest, can_go, context);
    }
    if (has_outlasted(context.records[oldest], patience, context)) return oldest;
    // The waiters that brought this flow to the front have left.
    rotate(index, context.now);
    if (after == 0) after = index;
  }
  return 0;
}

// Used when there are many flows whose waiters will soon leave. Waiters that have outlasted the usual
// patience get every other grant, so neither kind of client can starve the other.
RecordIndex FairScheduler::next_out_of_turn(const IndexList& arrivals, const RecordFilter& can_go,
                                            const QueueContext& context) {
  RecordTable& records = context.records;
  const Duration patience = overall_patience(context.now);
  if (!std::exchange(served_oldest_last_, false)) {
    const RecordIndex oldest = records.find_first(arrivals, &SlotRecord::in_list, can_go);
    served_oldest_last_ = has_outlasted(records[oldest], patience, context);
    if (served_oldest_last_) return oldest;
  }
  size_t skipped = 0;
  for (uint32_t index = recency_.last; index != 0; index = flows_[index].in_recency.previous) {
    const RecordIndex newest = records.find_last(flows_[index].waiters, &SlotRecord::in_flow, can_go);
    if (newest == 0) continue;
    // A key that floods the queue always has the newest waiter.
    const bool has_had_share = context.now - flows_[index].served_at < patience / 2 ||
                               context.holders.largest() == records[newest].slot_request.fair_key;
    if (!has_had_share) return newest;
    if (++skipped == kMostFlowsSkipped) break;
  }
  return 0;
}

bool FairScheduler::serves_newest_first(Index index, const SlotRecord& oldest,
                                        const QueueContext& context) const {
  const OverloadDetector& own = flows_[index].detector;
  Duration patience = own.patience(counts_.count_at(index), context.now);
  // A short flow has too few departures for an estimate of its own.
  if (patience == Duration() && own.has_seen_departures()) patience = overall_patience(context.now);
  return !has_outlasted(oldest, patience, context);
}

RecordIndex FairScheduler::next_in(Index index, RecordIndex oldest, const RecordFilter& can_go,
                                   const QueueContext& context) const {
  if (!serves_newest_first(index, context.records[oldest], context)) return oldest;
  return context.records.find_last(flows_[index].waiters, &SlotRecord::in_flow, can_go);
}

RecordIndex FairScheduler::last_in(Index index, const QueueContext& context) const {
  const IndexList& waiters = flows_[index].waiters;
  return serves_newest_first(index, context.records[waiters.first], context) ? waiters.first : waiters.last;
}

void FairScheduler::rotate(Index index, Instant now) {
  flows_[index].waiting_since = now;
  rotation_.move_to_back(flows_, &Flow::in_rotation, index);
}

void FairScheduler::note_turn(const SlotRecord& record, Instant now) {
  const Index index = flow_of(record);
  ++turns_;
  overall_.note_turn();
  flows_[index].detector.note_turn();
  flows_[index].served_at = now;
  rotate(index, now);
}

void FairScheduler::note_departure(const SlotRecord& record, Duration waited, uint32_t turns_at_arrival,
                                   Instant now) {
  const FairKey key = record.slot_request.fair_key;
  const OverloadDetector::Loss loss{waited, turns_ - turns_at_arrival, counts_.total(), !record.is_queued()};
  OverloadDetector* own = departures_.detector_of(key);
  // A key in `departures_` counts only once, so a few keys cannot fake a general overload.
  if (own == nullptr) {
    own = &departures_.add(key);
    overall_.note_departure(loss, now);
  }
  if (const Index index = counts_.find(key); index != 0) own = &flows_[index].detector;
  own->note_departure(loss, now);
}

void FairScheduler::note_timeout(FairKey key, Duration waited, uint32_t turns_at_arrival, Instant now) {
  const OverloadDetector::Loss loss{waited, turns_ - turns_at_arrival, counts_.total()};
  if (const Index index = counts_.find(key); index != 0) flows_[index].detector.note_timeout(loss, now);
  overall_.note_timeout(loss, now);
}

RecordIndex FairScheduler::last_of_longest(const QueueContext& context) const {
  return last_in(counts_.keys() > 0 ? counts_.largest() : KeyCounts::kOverflow, context);
}

RecordIndex FairScheduler::victim_for(FairKey key, const QueueContext& context) const {
  const SlotHolders& holders = context.holders;
  const auto usage = [&](Index index) {
    return index == 0 ? 0 : counts_.count_at(index) + holders.held_by(counts_.key_at(index));
  };
  // In a short queue all flows are about as long, so the slots held decide.
  Index largest = counts_.largest();
  if (const std::optional<FairKey> holder = holders.largest()) {
    if (const Index flow = counts_.find(*holder); usage(flow) > usage(largest)) largest = flow;
  }
  const uint32_t own = counts_.count_at(counts_.index_for(key)) + holders.held_by(key);
  return usage(largest) > own + 1 ? last_in(largest, context) : 0;
}

RecordIndex FairScheduler::starved_waiter(FairKey other_than, Instant since) const {
  uint32_t index = rotation_.first;
  if (index != 0 && index == counts_.find(other_than)) index = flows_[index].in_rotation.next;
  return index != 0 && flows_[index].waiting_since <= since ? flows_[index].waiters.first : 0;
}

void FairScheduler::send_to_back(FairKey key, Instant now) {
  if (const Index index = counts_.find(key); index != 0) rotate(index, now);
}

}  // namespace proxyd::balance
