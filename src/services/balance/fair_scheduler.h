#pragma once

#include <array>

#include "services/balance/overload_detector.h"
#include "services/balance/queue_context.h"
#include "services/balance/recent_departures.h"

namespace proxyd::balance {

// Fair queuing for the waiters of one priority. The waiters with one key form a flow. Flows take turns round
// robin, and each is served oldest first. A long flow among many short ones would time out that way, so its
// overdue waiters get extra turns.
//
// Under overload, a client that has used half of its patience would leave before its response came. So the
// newest waiters go first, except that a waiter that has outlasted the usual patience goes before them. One
// key's departures change the order within its own flow only. Departures under many keys change the order
// among the flows too.
//
// The flows can be rebuilt from the slot records. Every method needs the backend's lock.
class FairScheduler {
 public:
  // The number of grants so far, modulo 2^32.
  uint32_t turns() const { return turns_; }
  bool is_newest_first(Instant now) const;

  // Records must be added in order of SlotRecord::sequence.
  void add(RecordTable& records, RecordIndex index);
  void remove(RecordTable& records, RecordIndex index);
  void clear();

  // The waiter that should get the next grant, or 0. `arrivals` lists the same waiters, oldest first.
  RecordIndex next(const IndexList& arrivals, const RecordFilter& can_go, const QueueContext& context);
  // Call this before removing a waiter that has been granted a slot.
  void note_turn(const SlotRecord& record, Instant now);
  void note_departure(const SlotRecord& record, Duration waited, uint32_t turns_at_arrival, Instant now);
  void note_timeout(FairKey key, Duration waited, uint32_t turns_at_arrival, Instant now);

  // The waiter that the longest flow would serve last.
  RecordIndex last_of_longest(const QueueContext& context) const;
  // The waiter to evict for a new request of `key`, or 0. It picks the key with the most waiters plus slots,
  // if that has at least two more than `key`, and returns its waiter that would be served last.
  RecordIndex victim_for(FairKey key, const QueueContext& context) const;

  // The oldest waiter of the next flow in the rotation, skipping `other_than`. Returns 0 if that flow has had
  // a turn since `since`.
  RecordIndex starved_waiter(FairKey other_than, Instant since) const;
  void send_to_back(FairKey key, Instant now);

 private:
  using Index = KeyCounts::Index;

  struct Flow {
    IndexList waiters;  // oldest first
    IndexLinks in_rotation;
    IndexLinks in_recency;
    Instant waiting_since;  // when the flow began to wait for its next turn
    Instant served_at;
    OverloadDetector detector;
  };

  Index flow_of(const SlotRecord& record) const;
  Duration overall_patience(Instant now) const { return overall_.patience(counts_.keys(), now); }
  bool serves_newest_first(Index index, const SlotRecord& oldest, const QueueContext& context) const;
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

  IndexList rotation_;  // of flows; the first has waited longest for its turn
  IndexList recency_;   // of flows; the last has the latest arrival
  uint32_t turns_;
  RecentDepartures departures_;
  bool served_oldest_last_;  // whether the last out-of-turn grant went to the oldest waiter
  OverloadDetector overall_;
  KeyCounts counts_;
  std::array<Flow, KeyCounts::kIndexes> flows_;  // indexed like `counts_`
};

}  // namespace proxyd::balance
