#pragma once

#include "services/balance/slot_holders.h"

namespace proxyd::balance {

// The inputs to a choice among waiters.
struct QueueContext {
  RecordTable& records;
  const SlotHolders& holders;
  config::QueueOrder order;
  Duration timeout;
  Instant now;
};

}  // namespace proxyd::balance
