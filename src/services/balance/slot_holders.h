#pragma once

#include <optional>

#include "services/balance/key_counts.h"
#include "services/balance/record_table.h"

namespace proxyd::balance {

// How many slots each key holds. It can be rebuilt from the slot records, and needs the backend's lock.
class SlotHolders {
 public:
  void add(SlotRecord& record) {
    const bool is_job = record.slot_request.priority == config::Priority::background;
    const KeyCounts::Index index =
        is_job ? counts_.add_to_overflow() : counts_.add(record.slot_request.fair_key);
    record.counted = index == KeyCounts::kOverflow ? Counted::in_overflow : Counted::by_key;
  }
  void remove(const SlotRecord& record) {
    if (record.counted == Counted::no) return;
    counts_.subtract(record.counted == Counted::by_key ? counts_.find(record.slot_request.fair_key)
                                                       : KeyCounts::kOverflow);
  }
  void clear() { counts_.clear(); }

  uint32_t total() const { return counts_.total(); }
  uint32_t held_by(FairKey key) const { return counts_.count_at(counts_.find(key)); }
  // Whether `one` would still hold as many slots as `other` after losing one to it.
  bool has_spare_over(FairKey one, FairKey other) const { return held_by(one) >= held_by(other) + 2; }
  std::optional<FairKey> largest() const {
    return counts_.keys() > 0 ? std::optional(counts_.key_at(counts_.largest())) : std::nullopt;
  }

 private:
  KeyCounts counts_;
};

}  // namespace proxyd::balance
