#pragma once

#include <array>
#include <utility>

#include "services/balance/fair_scheduler.h"

namespace proxyd::balance {

// The requests that wait for a slot, by priority. Every method needs the backend's lock.
class WaitQueue {
 public:
  using Context = QueueContext;

  uint32_t size() const { return size_; }
  bool is_newest_first(const Context& context) const;
  Duration oldest_wait(RecordTable& records, Instant now) const;
  // Null for retries and jobs, which stay in order of arrival.
  FairScheduler* scheduler_for(const SlotRequest& slot_request);

  // Records must be added in order of SlotRecord::sequence.
  void add(RecordTable& records, RecordIndex index);
  void remove(RecordTable& records, RecordIndex index);
  void clear();

  // The waiter that should get the next grant, or 0.
  RecordIndex next(const Context& context, const RecordFilter& can_go);
  // The waiter to evict from a full queue for this request, or 0.
  RecordIndex victim_for(const SlotRequest& slot_request, const Context& context) const;
  // The waiter that would get a slot reclaimed from `holder`. Returns 0 unless the waiter has another key and
  // has had no turn since `since`. On success the holder's flow moves to the back, so it cannot retake the
  // slot.
  RecordIndex starved_by(FairKey holder, Instant since, const Context& context);

  // Visits by priority, and then oldest first. `visit` may remove the record that it is given.
  template <class Visit>
  void for_each(RecordTable& records, Visit visit) {
    for (const IndexList& rank : ranks_) {
      for (RecordIndex next = rank.first; next != 0;) visit(std::exchange(next, records[next].in_list.next));
    }
  }

 private:
  // Each priority has two ranks: its retries, and then the rest.
  static constexpr size_t kPriorities = 4;
  static constexpr size_t kRanks = 2 * kPriorities;
  static constexpr size_t kClientPriorities = static_cast<size_t>(config::Priority::background);

  static size_t rank_of(const SlotRequest& slot_request) {
    return 2 * static_cast<size_t>(slot_request.priority) + (slot_request.is_retry ? 0 : 1);
  }
  static bool has_scheduler(size_t rank) { return rank % 2 == 1 && rank / 2 < kClientPriorities; }
  static bool takes_turns(size_t rank, const Context& context) {
    return has_scheduler(rank) && context.order == config::QueueOrder::adaptive;
  }

  std::array<FairScheduler, kClientPriorities> schedulers_;
  // These members come last and start a page, so a backend that has never queued a request touches no page of
  // the schedulers.
  alignas(4 * kKiB) std::array<bool, kClientPriorities> has_used_scheduler_;
  std::array<IndexList, kRanks> ranks_;  // each oldest first
  uint32_t size_;
};

}  // namespace proxyd::balance
