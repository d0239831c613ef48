#pragma once

#include <array>
#include <cstdint>

#include "core/base/units.h"

namespace proxyd::limits {

// The places that a key may have in the RateKeyTable, and the rule for who gives one up. All zeros is an
// empty set.
class RateKeySet {
 public:
  static constexpr size_t kWays = 16;
  using Owner = uint32_t;  // a hash of a client's address

  struct Entry {
    bool is_refilled(Instant now) const { return full_at <= now; }

    uint64_t key;
    Instant full_at;  // see take_token()
    // These three cover the time since the bucket was last full.
    Owner owner;        // the first to use the key
    uint16_t requests;  // it stops at its maximum
    bool was_refused;
  };

  // Returns null if the key has no entry.
  Entry* find(uint64_t key);
  // The entry that a new key from `newcomer` may replace, or null if there is none.
  Entry* victim_for(Owner newcomer, Instant now);

 private:
  size_t held_by(Owner owner) const;
  Entry* least_used_of(Owner owner);

  std::array<Entry, kWays> entries_;
};

}  // namespace proxyd::limits
