#pragma once

#include "services/balance/slot_holders.h"

namespace proxyd::balance {

// What a choice among waiters depends on.
struct QueueContext {
  Records& records;
  const SlotHolders& holders;
  config::QueueOrder order;
  Duration timeout;
  Instant now;
};

}  // namespace proxyd::balance
