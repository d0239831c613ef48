#pragma once

#include <array>
#include <utility>

#include "services/balance/fair_lines.h"

namespace proxyd::balance {

// The records that wait, by priority. Everything here needs the board's lock.
class Queue {
 public:
  using Context = QueueContext;

  uint32_t size() const { return size_; }
  bool is_newest_first(const Context& context) const;
  Duration oldest_wait(Records& records, Instant now) const;
  // Null for retries and jobs, which stay in order of arrival.
  FairLines* lines_for(const SlotRequest& slot_request);

  // In order of sequence.
  void add(Records& records, RecordIndex index);
  void remove(Records& records, RecordIndex index);
  void clear();

  // Who should have the next grant, or none.
  RecordIndex next(const Context& context, const RecordFilter& can_go);
  // Whose place a newcomer may take in a full queue, or none.
  RecordIndex giving_way_to(const SlotRequest& slot_request, const Context& context) const;
  // The waiter that would get a slot that `holder` gave up, if it is of another key and has been waiting
  // for its turn since `since`. The holder's own line then goes to the back, so as not to take that slot.
  RecordIndex waiting_behind(FairKey holder, Instant since, const Context& context);

  // By priority, and then oldest first. `visit` may remove the record that it is given.
  template <class Visit>
  void for_each(Records& records, Visit visit) {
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
  static bool has_lines(size_t rank) { return rank % 2 == 1 && rank / 2 < kClientPriorities; }
  static bool takes_turns(size_t rank, const Context& context) {
    return has_lines(rank) && context.order == config::QueueOrder::adaptive;
  }

  std::array<FairLines, kClientPriorities> lines_;
  // These come last and start a page, so that a board on which nobody has waited touches no page of the
  // lines.
  alignas(4 * kKiB) std::array<bool, kClientPriorities> has_used_lines_;
  std::array<IndexList, kRanks> ranks_;  // each oldest first
  uint32_t size_;
};

}  // namespace proxyd::balance
