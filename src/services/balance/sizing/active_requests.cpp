#include "services/balance/sizing/active_requests.h"

#include <algorithm>
#include <utility>

namespace proxyd::balance {

void ActiveRequests::add(RecordTable& records, RecordIndex index) {
  const bool is_active = records[index].activity == Activity::active;
  if (is_active) list_.append(records, &SlotRecord::in_flow, index);
  Count& count = is_active ? active_ : parked_;
  ++count.all;
  if (records[index].has_quick_target) ++count.quick;
}

void ActiveRequests::remove(RecordTable& records, RecordIndex index) {
  const bool is_active = records[index].activity == Activity::active;
  if (is_active) list_.unlink(records, &SlotRecord::in_flow, index);
  Count& count = is_active ? active_ : parked_;
  --count.all;
  if (records[index].has_quick_target) --count.quick;
}

uint32_t ActiveRequests::take_churn() {
  const uint32_t added = parked() - std::min(std::exchange(parked_at_round_, parked()), parked());
  const uint32_t churn = std::exchange(churn_, 0) + added;
  return std::exchange(last_churn_, churn) + churn;
}

void ActiveRequests::clear() {
  list_ = {};
  active_ = parked_ = {};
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
