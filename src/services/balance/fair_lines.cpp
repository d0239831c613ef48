#include "services/balance/fair_lines.h"

#include <algorithm>
#include <utility>

namespace proxyd::balance {
namespace {

// Bounds the search for a line that may be served out of turn.
constexpr size_t kMostLinesSkipped = 64;

// Whoever has waited this long is not one of those that leave. It leaves time for a turn before the timeout,
// unless the timeout is what ends the waits.
Duration time_to_outlast(Duration patience, Duration timeout) {
  return patience + (patience < timeout ? std::min(patience / 4, (timeout - patience) / 2) : patience / 4);
}

bool has_outlasted(const Record& record, Duration patience, const QueueContext& context) {
  return context.now - record.since >= time_to_outlast(patience, context.timeout);
}

bool holds_most_slots(FairKey key, const SlotHolders& holders) {
  return 2 * holders.held_by(key) > holders.total();
}

}  // namespace

bool FairLines::is_newest_first(Instant now) const {
  if (tally_.keys() == 0) return false;
  const Index longest = tally_.largest();
  return crowd_patience(now) > Duration() ||
         lines_[longest].detector.patience(tally_.count_at(longest), now) > Duration();
}

void FairLines::add(Records& records, RecordIndex index) {
  Record& record = records[index];
  const Index place = tally_.add(record.slot_request.fair_key);
  record.tallied = place == Tally::kOverflow ? Tallied::in_overflow : Tallied::by_key;
  if (tally_.count_at(place) == 1) {
    lines_[place] = {.waiting_since = record.since};
    if (const OverloadDetector* kept = leavers_.detector_of(record.slot_request.fair_key))
      lines_[place].detector = *kept;
    rotation_.append(lines_, &Line::in_rotation, place);
    recency_.append(lines_, &Line::in_recency, place);
  } else {
    recency_.move_to_back(lines_, &Line::in_recency, place);
  }
  lines_[place].waiters.append(records, &Record::in_line, index);
}

void FairLines::remove(Records& records, RecordIndex index) {
  const Index place = line_of(records[index]);
  lines_[place].waiters.unlink(records, &Record::in_line, index);
  tally_.subtract(place);
  if (!lines_[place].waiters.empty()) return;
  rotation_.unlink(lines_, &Line::in_rotation, place);
  recency_.unlink(lines_, &Line::in_recency, place);
  if (rotation_.empty()) {
    crowd_ = {};
    leavers_.reset_detectors();
  } else if (OverloadDetector* kept = leavers_.detector_of(records[index].slot_request.fair_key)) {
    *kept = lines_[place].detector;
  }
}

void FairLines::clear() {
  rotation_ = recency_ = {};
  tally_.clear();
}

FairLines::Index FairLines::line_of(const Record& record) const {
  return record.tallied == Tallied::by_key ? tally_.find(record.slot_request.fair_key) : Tally::kOverflow;
}

RecordIndex FairLines::next(const IndexList& arrivals, const RecordFilter& can_go,
                            const QueueContext& context) {
  const RecordIndex overdue = next_overdue(arrivals, can_go, context);
  return overdue != 0 ? overdue : next_in_turn(arrivals, can_go, context);
}

// Every other grant at most, so that a key that floods the queue gains no more than half of them.
RecordIndex FairLines::next_overdue(const IndexList& arrivals, const RecordFilter& can_go,
                                    const QueueContext& context) {
  if (crowd_patience(context.now) > Duration() || std::exchange(served_oldest_last_, false)) return 0;
  const RecordIndex oldest = context.records.find_first(arrivals, &Record::in_list, can_go);
  if (oldest == 0) return 0;
  const Record& record = context.records[oldest];
  const Index index = line_of(record);
  served_oldest_last_ = context.now - record.since >= context.timeout / 2 &&
                        !runs_backward(index, record, context) && !must_yield_turn(index, can_go, context);
  return served_oldest_last_ ? oldest : 0;
}

// Turns alone would give every slot, in the end, to the key whose requests last longest.
bool FairLines::must_yield_turn(Index index, const RecordFilter& can_go, const QueueContext& context) const {
  const FairKey key = tally_.key_at(index);
  if (index == Tally::kOverflow || !holds_most_slots(key, context.holders)) return false;
  const uint32_t other = rotation_.first != index ? rotation_.first : lines_[index].in_rotation.next;
  if (other == 0) return false;
  const RecordIndex waiter = context.records.find_first(lines_[other].waiters, &Record::in_line, can_go);
  return waiter != 0 && context.holders.outweighs(key, context.records[waiter].slot_request.fair_key);
}

RecordIndex FairLines::next_in_turn(const IndexList& arrivals, const RecordFilter& can_go,
                                    const QueueContext& context) {
  const Duration patience = crowd_patience(context.now);
  for (uint32_t after = rotation_.first; after != 0;) {
    const auto index = static_cast<Index>(std::exchange(after, lines_[after].in_rotation.next));
    const RecordIndex oldest = context.records.find_first(lines_[index].waiters, &Record::in_line, can_go);
    if (oldest == 0 || must_yield_turn(index, can_go, context)) continue;
    const Duration waited = context.now - lines_[index].waiting_since;
    const bool turns_come_in_time = patience == Duration() || waited < patience / 2;
    if (turns_come_in_time) return next_in(index, oldest, can_go, context);
    if (waited < time_to_outlast(patience, context.timeout)) {
      const RecordIndex other = next_out_of_turn(arrivals, can_go, context);
      return other != 0 ? other : next_in(index, oldest, can_go, context);
    }
    if (has_outlasted(context.records[oldest], patience, context)) return oldest;
    // The waiters that earned this line its turn have left.
    rotate(index, context.now);
    if (after == 0) after = index;
  }
  return 0;
}

// Many lines, each with a waiter that will soon leave. Those who outlast them get every other grant, so that
// neither kind can shut the other out.
RecordIndex FairLines::next_out_of_turn(const IndexList& arrivals, const RecordFilter& can_go,
                                        const QueueContext& context) {
  Records& records = context.records;
  const Duration patience = crowd_patience(context.now);
  if (!std::exchange(served_oldest_last_, false)) {
    const RecordIndex oldest = records.find_first(arrivals, &Record::in_list, can_go);
    served_oldest_last_ = has_outlasted(records[oldest], patience, context);
    if (served_oldest_last_) return oldest;
  }
  size_t skipped = 0;
  for (uint32_t index = recency_.last; index != 0; index = lines_[index].in_recency.previous) {
    const RecordIndex newest = records.find_last(lines_[index].waiters, &Record::in_line, can_go);
    if (newest == 0) continue;
    // A key that floods the queue always has the newest waiter.
    const bool has_had_share = context.now - lines_[index].served_at < patience / 2 ||
                               context.holders.largest() == records[newest].slot_request.fair_key;
    if (!has_had_share) return newest;
    if (++skipped == kMostLinesSkipped) break;
  }
  return 0;
}

bool FairLines::runs_backward(Index index, const Record& oldest, const QueueContext& context) const {
  const OverloadDetector& own = lines_[index].detector;
  Duration patience = own.patience(tally_.count_at(index), context.now);
  // A short line has too few departures to judge by.
  if (patience == Duration() && own.has_seen_departures()) patience = crowd_patience(context.now);
  return !has_outlasted(oldest, patience, context);
}

RecordIndex FairLines::next_in(Index index, RecordIndex oldest, const RecordFilter& can_go,
                               const QueueContext& context) const {
  if (!runs_backward(index, context.records[oldest], context)) return oldest;
  return context.records.find_last(lines_[index].waiters, &Record::in_line, can_go);
}

RecordIndex FairLines::last_in(Index index, const QueueContext& context) const {
  const IndexList& waiters = lines_[index].waiters;
  return runs_backward(index, context.records[waiters.first], context) ? waiters.first : waiters.last;
}

void FairLines::rotate(Index index, Instant now) {
  lines_[index].waiting_since = now;
  rotation_.move_to_back(lines_, &Line::in_rotation, index);
}

void FairLines::note_turn(const Record& record, Instant now) {
  const Index index = line_of(record);
  ++turns_;
  crowd_.note_turn();
  lines_[index].detector.note_turn();
  lines_[index].served_at = now;
  rotate(index, now);
}

void FairLines::note_departure(const Record& record, Duration waited, uint32_t turns_at_arrival,
                               Instant now) {
  const FairKey key = record.slot_request.fair_key;
  const OverloadDetector::Loss loss{waited, turns_ - turns_at_arrival, tally_.total(), !record.is_queued()};
  OverloadDetector* own = leavers_.detector_of(key);
  // Repeated departures of a few keys count once each, so that they cannot pass for a crowd.
  if (own == nullptr) {
    own = &leavers_.add(key);
    crowd_.note_departure(loss, now);
  }
  if (const Index index = tally_.find(key); index != 0) own = &lines_[index].detector;
  own->note_departure(loss, now);
}

void FairLines::note_timeout(FairKey key, Duration waited, uint32_t turns_at_arrival, Instant now) {
  const OverloadDetector::Loss loss{waited, turns_ - turns_at_arrival, tally_.total()};
  if (const Index index = tally_.find(key); index != 0) lines_[index].detector.note_timeout(loss, now);
  crowd_.note_timeout(loss, now);
}

RecordIndex FairLines::last_of_longest(const QueueContext& context) const {
  return last_in(tally_.keys() > 0 ? tally_.largest() : Tally::kOverflow, context);
}

RecordIndex FairLines::giving_way_to(FairKey key, const QueueContext& context) const {
  const SlotHolders& holders = context.holders;
  const auto holding = [&](Index index) {
    return index == 0 ? 0 : tally_.count_at(index) + holders.held_by(tally_.key_at(index));
  };
  // In a short queue the lines are alike, and the slots tell the keys apart.
  Index richest = tally_.largest();
  if (const std::optional<FairKey> holder = holders.largest()) {
    if (const Index line = tally_.find(*holder); holding(line) > holding(richest)) richest = line;
  }
  const uint32_t own = tally_.count_at(tally_.place_for(key)) + holders.held_by(key);
  return holding(richest) > own + 1 ? last_in(richest, context) : 0;
}

RecordIndex FairLines::passed_over(FairKey other_than, Instant since) const {
  uint32_t index = rotation_.first;
  if (index != 0 && index == tally_.find(other_than)) index = lines_[index].in_rotation.next;
  return index != 0 && lines_[index].waiting_since <= since ? lines_[index].waiters.first : 0;
}

void FairLines::send_to_back(FairKey key, Instant now) {
  if (const Index index = tally_.find(key); index != 0) rotate(index, now);
}

}  // namespace proxyd::balance
