#pragma once

#include <array>
#include <cstdint>

#include "services/balance/shared_backend.h"

namespace proxyd::balance {

// A count for each key, in shared memory, with fast access to the largest. It is a hash table and a max-heap,
// interleaved in one array that fills from its start, so a few keys touch only one page.
class KeyCounts {
 public:
  using Index = uint16_t;  // 0 is none, and its count is 0

  // Keys that do not fit in the table are counted together at this index. largest() never returns it.
  static constexpr Index kOverflow = 1;
  static constexpr size_t kMostKeys = 2048;
  static constexpr size_t kIndexes = kOverflow + 1 + kMostKeys;

  Index find(FairKey key) const;
  // The index at which add() would count the key, or 0 if it would allocate a new one.
  Index index_for(FairKey key) const;
  Index largest() const { return keys_ > 0 ? entries_[0].heap : 0; }
  FairKey key_at(Index index) const { return entries_[index].key; }
  uint32_t count_at(Index index) const { return entries_[index].count; }
  uint32_t keys() const { return keys_; }
  uint32_t total() const { return total_; }

  // Both add one and return the index. A key keeps its index until its count returns to 0.
  Index add(FairKey key);
  Index add_to_overflow();
  void subtract(Index index);
  // Safe to call after a worker died in the middle of an update.
  void clear();

 private:
  struct Entry {
    FairKey key;
    uint32_t count;
    Index next;           // the next entry in the hash bucket or in the free list
    Index heap_position;  // this entry's position in the heap
    // These two are elements of the interleaved bucket and heap arrays, and are unrelated to this entry's
    // key.
    Index bucket;
    Index heap;
  };

  size_t bucket_of(FairKey key) const;
  Index insert(FairKey key);
  void erase(Index index);
  void link(Index index);
  void grow_buckets();
  void put_in_heap(Index index, size_t position);
  void restore_heap(Index index);

  uint32_t total_;
  Index keys_;
  Index used_;  // indexes ever allocated, including freed ones
  Index first_free_;
  Index buckets_;  // 0, or a power of two
  std::array<Entry, kIndexes> entries_;
};

}  // namespace proxyd::balance
