#include "balance/fair_lines.h"

#include <algorithm>
#include <utility>

namespace proxyd::balance {
namespace {

// Bounds the search for a line that may be served out of turn.
constexpr size_t kMostLinesSkipped = 64;

// Whoever has waited this long is not one of those that leave.
Duration time_to_outlast(Duration patience) { return patience + patience / 4; }

bool has_outlasted(const Record& record, Duration patience, Instant now) {
  return now - record.since >= time_to_outlast(patience);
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
  const Index place = tally_.add(record.wish.fair_key);
  record.tallied = place == Tally::kOverflow ? Tallied::in_overflow : Tallied::by_key;
  if (tally_.count_at(place) == 1) {
    lines_[place] = {.waiting_since = record.since};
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
  if (rotation_.empty()) crowd_ = {};
}

void FairLines::clear() {
  rotation_ = recency_ = {};
  tally_.clear();
}

FairLines::Index FairLines::line_of(const Record& record) const {
  return record.tallied == Tallied::by_key ? tally_.find(record.wish.fair_key) : Tally::kOverflow;
}

RecordIndex FairLines::next(Records& records, const IndexList& arrivals, const SlotHolders& holders,
                            const RecordFilter& can_go, Instant now) {
  const Duration patience = crowd_patience(now);
  for (uint32_t after = rotation_.first; after != 0;) {
    const auto index = static_cast<Index>(std::exchange(after, lines_[after].in_rotation.next));
    const RecordIndex oldest = records.find_first(lines_[index].waiters, &Record::in_line, can_go);
    if (oldest == 0) continue;
    const Duration waited = now - lines_[index].waiting_since;
    const bool turns_come_in_time = patience == Duration() || waited < patience / 2;
    if (turns_come_in_time) return next_in(index, oldest, records, can_go, now);
    if (waited < time_to_outlast(patience)) {
      const RecordIndex other = next_out_of_turn(records, arrivals, holders, can_go, now);
      return other != 0 ? other : next_in(index, oldest, records, can_go, now);
    }
    if (has_outlasted(records[oldest], patience, now)) return oldest;
    // The waiters that earned this line its turn have left.
    rotate(index, now);
    if (after == 0) after = index;
  }
  return 0;
}

// Many lines, each with a waiter that will soon leave. Those who outlast them get every other grant, so that
// neither kind can shut the other out.
RecordIndex FairLines::next_out_of_turn(Records& records, const IndexList& arrivals,
                                        const SlotHolders& holders, const RecordFilter& can_go, Instant now) {
  const Duration patience = crowd_patience(now);
  if (!std::exchange(served_oldest_last_, false)) {
    const RecordIndex oldest = records.find_first(arrivals, &Record::in_list, can_go);
    served_oldest_last_ = has_outlasted(records[oldest], patience, now);
    if (served_oldest_last_) return oldest;
  }
  size_t skipped = 0;
  for (uint32_t index = recency_.last; index != 0; index = lines_[index].in_recency.previous) {
    const RecordIndex newest = records.find_last(lines_[index].waiters, &Record::in_line, can_go);
    if (newest == 0) continue;
    // A key that floods the queue always has the newest waiter.
    const bool has_had_share =
        now - lines_[index].served_at < patience / 2 || holders.largest() == records[newest].wish.fair_key;
    if (!has_had_share) return newest;
    if (++skipped == kMostLinesSkipped) break;
  }
  return 0;
}

bool FairLines::runs_backward(Index index, const Record& oldest, Instant now) const {
  const OverloadDetector& own = lines_[index].detector;
  Duration patience = own.patience(tally_.count_at(index), now);
  // A short line has too few departures to judge by.
  if (patience == Duration() && own.has_seen_departures()) patience = crowd_patience(now);
  return !has_outlasted(oldest, patience, now);
}

RecordIndex FairLines::next_in(Index index, RecordIndex oldest, Records& records, const RecordFilter& can_go,
                               Instant now) const {
  if (!runs_backward(index, records[oldest], now)) return oldest;
  return records.find_last(lines_[index].waiters, &Record::in_line, can_go);
}

RecordIndex FairLines::last_in(Index index, Records& records, Instant now) const {
  const IndexList& waiters = lines_[index].waiters;
  return runs_backward(index, records[waiters.first], now) ? waiters.first : waiters.last;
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

void FairLines::note_departure(FairKey key, Duration waited, uint32_t turns_at_arrival, Instant now) {
  const OverloadDetector::Loss loss{waited, turns_ - turns_at_arrival, tally_.total()};
  if (const Index index = tally_.find(key); index != 0) lines_[index].detector.note_departure(loss, now);
  // Repeated departures of a few keys count once each, so that they cannot pass for a crowd.
  if (std::ranges::find(last_to_leave_, key) != last_to_leave_.end()) return;
  std::shift_right(last_to_leave_.begin(), last_to_leave_.end(), 1);
  last_to_leave_.front() = key;
  crowd_.note_departure(loss, now);
}

void FairLines::note_timeout(FairKey key, Duration waited, uint32_t turns_at_arrival, Instant now) {
  const OverloadDetector::Loss loss{waited, turns_ - turns_at_arrival, tally_.total()};
  if (const Index index = tally_.find(key); index != 0) lines_[index].detector.note_timeout(loss, now);
  crowd_.note_timeout(loss, now);
}

RecordIndex FairLines::last_of_longest(Records& records, Instant now) const {
  return last_in(tally_.keys() > 0 ? tally_.largest() : Tally::kOverflow, records, now);
}

RecordIndex FairLines::giving_way_to(FairKey key, Records& records, const SlotHolders& holders,
                                     Instant now) const {
  const auto holding = [&](Index index) {
    return index == 0 ? 0 : tally_.count_at(index) + holders.held_by(tally_.key_at(index));
  };
  // In a short queue the lines are alike, and the slots tell the keys apart.
  Index richest = tally_.largest();
  if (const std::optional<FairKey> holder = holders.largest()) {
    if (const Index line = tally_.find(*holder); holding(line) > holding(richest)) richest = line;
  }
  const uint32_t own = tally_.count_at(tally_.place_for(key)) + holders.held_by(key);
  return holding(richest) > own + 1 ? last_in(richest, records, now) : 0;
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
