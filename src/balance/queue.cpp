#include "balance/queue.h"

#include <algorithm>

namespace proxyd::balance {
namespace {

// A queue that lasts this long is overload, and no burst.
constexpr Duration kLongestBurst = std::chrono::seconds(1);

}  // namespace

bool Queue::is_newest_first(config::QueueOrder order, Instant now) const {
  return order == config::QueueOrder::adaptive && has_live_traffic() &&
         now - occupied_since_ >= kLongestBurst;
}

bool Queue::has_live_traffic() const {
  return size_ > 0 && !std::all_of(ranks_.begin(), ranks_.begin() + kLiveRanks,
                                   [](const RecordList& list) { return list.empty(); });
}

Duration Queue::oldest_wait(Records& records, Instant now) const {
  Duration longest{};
  for (const RecordList& list : ranks_) {
    if (!list.empty()) longest = std::max(longest, now - records[list.first].since);
  }
  return longest;
}

void Queue::note_arrival(Instant now) {
  if (!has_live_traffic()) occupied_since_ = now;
}

void Queue::add(Records& records, RecordIndex index) {
  records.append(list_of(records[index]), index);
  ++size_;
}

void Queue::remove(Records& records, RecordIndex index) {
  records.unlink(list_of(records[index]), index);
  --size_;
}

void Queue::clear() {
  ranks_ = {};
  size_ = 0;
}

RecordIndex Queue::last_below(config::Priority priority, bool newest_first) const {
  for (size_t rank = kRanks - 1; rank > rank_of(priority, false); --rank) {
    const RecordList& list = ranks_[rank];
    if (!list.empty()) return runs_backward(rank, newest_first) ? list.first : list.last;
  }
  return 0;
}

}  // namespace proxyd::balance
