#pragma once

#include "services/balance/record_table.h"
#include "services/balance/sizing/round_meter.h"

namespace proxyd::balance {

// Sorts the requests at one server into active and parked ones.
//
// A request is active at first. Once the server has answered one that was sent much later, the earlier one
// is not waiting in a queue that they share: it is a long poll, a stream or a slow endpoint, or it is stuck
// at one of several processes. It is then parked.
//
// The list and the counts can be rebuilt from the slot records. All zeros is empty.
class ActiveRequests {
 public:
  uint32_t active() const { return active_.all; }
  uint32_t parked() const { return parked_.all; }
  // These two count those that are for QuickTargets.
  uint32_t quick_active() const { return active_.quick; }
  uint32_t quick_parked() const { return parked_.quick; }
  bool has_one_sent_before(Instant time, RecordTable& records) const {
    return !list_.empty() && records[list_.first].granted_at() < time;
  }

  void add(RecordTable& records, RecordIndex index);
  void remove(RecordTable& records, RecordIndex index);
  void clear();
  // Returns how many it parked. They leave their rounds.
  uint32_t park_sent_before(Instant time, RecordTable& records, RoundMeter& meter);
  // For a parked request that has ended after far longer than any ordinary one takes.
  void note_slow_end() { ++churn_; }
  // Call this after each round. Returns how many slow requests came or went in the last two.
  uint32_t take_churn();

 private:
  struct Count {
    uint32_t all;
    uint32_t quick;
  };

  IndexList list_;  // of the active ones, oldest first
  Count active_;
  Count parked_;
  uint32_t parked_at_round_;
  uint32_t churn_;
  uint32_t last_churn_;
};

}  // namespace proxyd::balance
