#pragma once

#include <array>
#include <cstdint>

#include "services/balance/shared_backend.h"

namespace proxyd::balance {

// A count for each key, in shared memory, and which count is largest. It is a hash table and a max-heap. Both
// live in one array that fills from its start, so a tally of few keys touches one page.
class Tally {
 public:
  using Index = uint16_t;  // 0 is none, and its count is 0

  // The keys that found the table full are counted together here. They are never the largest.
  static constexpr Index kOverflow = 1;
  static constexpr size_t kMostKeys = 2048;
  static constexpr size_t kIndexes = kOverflow + 1 + kMostKeys;

  Index find(FairKey key) const;
  // Where add() would count the key: 0 if it would get a new index.
  Index place_for(FairKey key) const;
  Index largest() const { return keys_ > 0 ? entries_[0].heap : 0; }
  FairKey key_at(Index index) const { return entries_[index].key; }
  uint32_t count_at(Index index) const { return entries_[index].count; }
  uint32_t keys() const { return keys_; }
  uint32_t total() const { return total_; }

  // These two add one, and return where. The index stays the key's until its count is 0 again.
  Index add(FairKey key);
  Index add_to_overflow();
  void subtract(Index index);
  // Safe after a change that was cut short.
  void clear();

 private:
  struct Entry {
    FairKey key;
    uint32_t count;
    Index next;        // in its bucket, or among the free
    Index heap_place;  // where the heap has this entry
    // These two are elements of other arrays, and say nothing of this entry's key.
    Index bucket;
    Index heap;
  };

  size_t bucket_of(FairKey key) const;
  Index insert(FairKey key);
  void erase(Index index);
  void link(Index index);
  void grow_buckets();
  void put_in_heap(Index index, size_t place);
  void restore_heap(Index index);

  uint32_t total_;
  Index keys_;
  Index used_;  // indexes that have been handed out, free again or not
  Index first_free_;
  Index buckets_;  // 0, or a power of two
  std::array<Entry, kIndexes> entries_;
};

}  // namespace proxyd::balance
