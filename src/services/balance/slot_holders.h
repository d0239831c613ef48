#pragma once

#include <optional>

#include "services/balance/records.h"
#include "services/balance/tally.h"

namespace proxyd::balance {

// How many slots each key holds. It is derived from the records, and needs the board's lock.
class SlotHolders {
 public:
  void add(Record& record) {
    const bool is_job = record.slot_request.priority == config::Priority::background;
    const Tally::Index index = is_job ? tally_.add_to_overflow() : tally_.add(record.slot_request.fair_key);
    record.tallied = index == Tally::kOverflow ? Tallied::in_overflow : Tallied::by_key;
  }
  void remove(const Record& record) {
    if (record.tallied == Tallied::no) return;
    tally_.subtract(record.tallied == Tallied::by_key ? tally_.find(record.slot_request.fair_key)
                                                      : Tally::kOverflow);
  }
  void clear() { tally_.clear(); }

  uint32_t total() const { return tally_.total(); }
  uint32_t held_by(FairKey key) const { return tally_.count_at(tally_.find(key)); }
  // Whether `one` would still hold as many as `other` after giving it a slot.
  bool outweighs(FairKey one, FairKey other) const { return held_by(one) >= held_by(other) + 2; }
  std::optional<FairKey> largest() const {
    return tally_.keys() > 0 ? std::optional(tally_.key_at(tally_.largest())) : std::nullopt;
  }

 private:
  Tally tally_;
};

}  // namespace proxyd::balance
