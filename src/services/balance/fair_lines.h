#pragma once

#include <array>

#include "services/balance/overload_detector.h"
#include "services/balance/queue_context.h"
#include "services/balance/recent_leavers.h"

namespace proxyd::balance {

// The waiters of one priority, in a line for each key. The lines take turns, and each is served oldest first.
// A long line among many short ones would run out of time that way, so its overdue waiters get extra turns.
//
// Under overload, a waiter in the middle of its patience would leave before its answer came. So the newest go
// first, except that those who have outlasted the ones that leave go before them. One key's losses change the
// order of its own line only. Losses of many keys change the order among the lines too.
//
// The lines are derived from the records. Everything here needs the board's lock.
class FairLines {
 public:
  // Grants so far. It wraps around.
  uint32_t turns() const { return turns_; }
  bool is_newest_first(Instant now) const;

  // In order of sequence.
  void add(Records& records, RecordIndex index);
  void remove(Records& records, RecordIndex index);
  void clear();

  // Who should have the next grant, or none. `arrivals` has the same waiters, oldest first.
  RecordIndex next(const IndexList& arrivals, const RecordFilter& can_go, const QueueContext& context);
  // Before a waiter that has been granted is removed.
  void note_turn(const Record& record, Instant now);
  void note_departure(const Record& record, Duration waited, uint32_t turns_at_arrival, Instant now);
  void note_timeout(FairKey key, Duration waited, uint32_t turns_at_arrival, Instant now);

  // Whom the longest line would serve last.
  RecordIndex last_of_longest(const QueueContext& context) const;
  // The same, of the key that holds most places and slots, if that is at least two more than `key` holds.
  RecordIndex giving_way_to(FairKey key, const QueueContext& context) const;

  // The oldest waiter of the first line that is not this key's, if it has had no turn since `since`.
  RecordIndex passed_over(FairKey other_than, Instant since) const;
  void send_to_back(FairKey key, Instant now);

 private:
  using Index = Tally::Index;

  struct Line {
    IndexList waiters;  // oldest first
    Links in_rotation;
    Links in_recency;
    Instant waiting_since;  // for its turn
    Instant served_at;
    OverloadDetector detector;
  };

  Index line_of(const Record& record) const;
  Duration crowd_patience(Instant now) const { return crowd_.patience(tally_.keys(), now); }
  bool runs_backward(Index index, const Record& oldest, const QueueContext& context) const;
  RecordIndex next_in(Index index, RecordIndex oldest, const RecordFilter& can_go,
                      const QueueContext& context) const;
  RecordIndex last_in(Index index, const QueueContext& context) const;
  RecordIndex next_in_turn(const IndexList& arrivals, const RecordFilter& can_go,
                           const QueueContext& context);
  RecordIndex next_out_of_turn(const IndexList& arrivals, const RecordFilter& can_go,
                               const QueueContext& context);
  RecordIndex next_overdue(const IndexList& arrivals, const RecordFilter& can_go,
                           const QueueContext& context);
  bool must_yield_turn(Index index, const RecordFilter& can_go, const QueueContext& context) const;
  void rotate(Index index, Instant now);

  IndexList rotation_;  // of lines; the first has waited longest for its turn
  IndexList recency_;   // of lines; the last has the latest arrival
  uint32_t turns_;
  RecentLeavers leavers_;
  bool served_oldest_last_;  // of the grants that were out of turn
  OverloadDetector crowd_;
  Tally tally_;
  std::array<Line, Tally::kIndexes> lines_;  // by the tally's index
};

}  // namespace proxyd::balance
