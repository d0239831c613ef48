#pragma once

#include <array>

#include "balance/records.h"

namespace proxyd::balance {

// The records that wait, in their order of service. Everything here needs the board's lock.
class Queue {
 public:
  uint32_t size() const { return size_; }
  bool is_newest_first(config::QueueOrder order, Instant now) const;
  Duration oldest_wait(Records& records, Instant now) const;

  // Call it before the record that may be the first counts.
  void note_arrival(Instant now);
  // In order of sequence.
  void add(Records& records, RecordIndex index);
  void remove(Records& records, RecordIndex index);
  // Forgets its members, but not since when it has had some.
  void clear();

  // Whoever would be served last, if of a lower priority than this.
  RecordIndex last_below(config::Priority priority, bool newest_first) const;

  // In order of service, until `visit` returns false. It may remove the record that it is given.
  template <class Visit>
  void walk(Records& records, bool newest_first, Visit visit) {
    for (size_t rank = 0; rank < kRanks; ++rank) {
      const bool backward = runs_backward(rank, newest_first);
      for (RecordIndex next = backward ? ranks_[rank].last : ranks_[rank].first; next != 0;) {
        const RecordIndex index = std::exchange(next, backward ? records[next].previous : records[next].next);
        if (!visit(index)) return;
      }
    }
  }

 private:
  // Each priority has two ranks: its retries, and then the rest.
  static constexpr size_t kPriorities = 4;
  static constexpr size_t kRanks = 2 * kPriorities;
  // No client waits for the rest, so they are no sign of overload, and stay in order.
  static constexpr size_t kLiveRanks = 2 * static_cast<size_t>(config::Priority::background);

  static size_t rank_of(config::Priority priority, bool is_retry) {
    return 2 * static_cast<size_t>(priority) + (is_retry ? 0 : 1);
  }
  static bool runs_backward(size_t rank, bool newest_first) {
    return newest_first && rank % 2 == 1 && rank < kLiveRanks;
  }
  bool has_live_traffic() const;
  RecordList& list_of(const Record& record) {
    return ranks_[rank_of(record.wish.priority, record.wish.is_retry)];
  }

  std::array<RecordList, kRanks> ranks_;
  uint32_t size_;
  Instant occupied_since_;
};

}  // namespace proxyd::balance
