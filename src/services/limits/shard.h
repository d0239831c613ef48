#pragma once

#include <array>
#include <cstdint>

#include "core/base/units.h"
#include "core/ipc/mutex.h"

namespace proxyd::limits {

enum class Count : uint8_t {
  connections,
  requests,
  spool_bytes,
  download_bytes,   // the part of spool_bytes that is responses
  evictable_bytes,  // the part of spool_bytes that may be evicted
};

// The part of the address table that one lock guards, in shared memory. Keys are hashes that are already well
// mixed. Every function but format() needs the lock.
struct Shard {
  static constexpr uint32_t kCapacity = 1U << 17U;
  static constexpr uint32_t kWays = 8;
  using Index = uint32_t;  // into `entries`; 0 is none

  // What one worker holds for one address. Entries are the source of truth: an address's total is the sum of
  // its entries, and a dead worker's entries can be freed.
  struct Entry {
    uint64_t amount_of(Count count) const;
    void set(Count count, uint64_t amount);

    uint64_t key;
    // The first two counts, which are 32-bit so that the table fits its region.
    std::array<uint32_t, 2> small_counts;
    std::array<uint64_t, 3> bytes;  // the other counts
    ipc::WorkerId owner;            // none while free
    Index next;
  };

  // What all workers hold for one address.
  struct AddressTotal {
    uint64_t key = 0;
    uint64_t amount = 0;
    ipc::WorkerId main_worker{};  // the worker that holds most of `amount`
  };

  // One key's token bucket, stored as the time at which it will be full again.
  struct RateState {
    uint64_t key;
    Instant full_at;
  };
  using RateSet = std::array<RateState, kWays>;

  void format();
  // Makes room for about this many addresses. The shard never shrinks.
  void grow(uint64_t addresses, const ipc::WorkerTable& worker_table);
  void repair(const ipc::WorkerTable& worker_table);

  // Returns 0 if the total would exceed `limit`, or if the shard is full.
  Index add(uint64_t key, ipc::WorkerId owner, Count count, uint64_t amount, uint64_t limit);
  void subtract(Index index, Count count, uint64_t amount);
  AddressTotal total_of(uint64_t key, Count count);
  AddressTotal largest_holder(Count count);
  // The key's rate state. If it has none, returns the state to replace, which is the one that refills
  // soonest.
  RateState& rate_state_for(uint64_t key);

  alignas(ipc::kCacheLine) ipc::Mutex mutex;
  uint32_t size;  // the length of `buckets` in use, and the number of rate states; a power of two
  Index first_free;
  Index last_used;
  std::array<Index, kCapacity> buckets;
  alignas(ipc::kCacheLine) std::array<RateSet, kCapacity / kWays> rates;
  std::array<Entry, kCapacity> entries;

 private:
  Index& bucket_of(uint64_t key) { return buckets[key & (size - 1)]; }
  Index make_entry(uint64_t key, ipc::WorkerId owner);
};

}  // namespace proxyd::limits
