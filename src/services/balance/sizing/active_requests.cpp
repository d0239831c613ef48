#include "services/balance/sizing/active_requests.h"

#include <algorithm>
#include <utility>

namespace proxyd::balance {

void ActiveRequests::add(RecordTable& records, RecordIndex index) {
  if (records[index].activity == Activity::parked) {
    ++parked_;
    return;
  }
  list_.append(records, &SlotRecord::in_flow, index);
  ++active_;
}

void ActiveRequests::remove(RecordTable& records, RecordIndex index) {
  if (records[index].activity == Activity::parked) {
    --parked_;
    return;
  }
  list_.unlink(records, &SlotRecord::in_flow, index);
  --active_;
}

uint32_t ActiveRequests::take_churn() {
  const uint32_t added = parked_ - std::min(std::exchange(parked_at_round_, parked_), parked_);
  const uint32_t churn = std::exchange(churn_, 0) + added;
  return std::exchange(last_churn_, churn) + churn;
}

void ActiveRequests::clear() {
  list_ = {};
  active_ = parked_ = 0;
}

uint32_t ActiveRequests::park_sent_before(Instant time, RecordTable& records, RoundMeter& meter) {
  uint32_t count = 0;
  for (; has_one_sent_before(time, records); ++count) {
    const RecordIndex index = list_.first;
    remove(records, index);
    records[index].activity = Activity::parked;
    add(records, index);
    meter.drop(records[index].round);
  }
  return count;
}

}  // namespace proxyd::balance
