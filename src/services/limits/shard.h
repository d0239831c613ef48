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
  evictable_bytes,  // the part of spool_bytes that may give way
};

// One lock's share of the address table, in shared memory. Keys are hashes, already well mixed.
// Every function but format() needs the lock.
struct Shard {
  static constexpr uint32_t kCapacity = 1U << 17U;
  static constexpr uint32_t kWays = 8;
  using Index = uint32_t;  // into `holdings`; 0 is none

  // What one worker holds for one address. These alone are the truth: an address's total is the sum over its
  // chain.
  struct Holding {
    uint64_t amount_of(Count count) const;
    void set(Count count, uint64_t amount);

    uint64_t key;
    std::array<uint32_t, 2>
        numbers;  // the first two counts, which are narrow so that the table fits its region
    std::array<uint64_t, 3> bytes;  // the rest
    ipc::WorkerId owner;            // none while free
    Index next;
  };

  // What all workers hold for one address.
  struct Holder {
    uint64_t key = 0;
    uint64_t amount = 0;
    ipc::WorkerId main_worker{};  // the one with most of it
  };

  // One key's rate, as the time at which its allowance will be whole again.
  struct Debt {
    uint64_t key;
    Instant paid_at;
  };
  using DebtSet = std::array<Debt, kWays>;

  void format();
  // Makes room for about this many addresses. It never shrinks.
  void grow(uint64_t addresses, const ipc::WorkerTable& worker_table);
  void repair(const ipc::WorkerTable& worker_table);

  // 0 if that would pass `limit`.
  Index add(uint64_t key, ipc::WorkerId owner, Count count, uint64_t amount, uint64_t limit);
  void subtract(Index index, Count count, uint64_t amount);
  Holder holder(uint64_t key, Count count);
  Holder largest_holder(Count count);
  // The key's entry or else, to be taken over, the one that will be paid soonest.
  Debt& debt_for(uint64_t key);

  alignas(ipc::kCacheLine) ipc::Mutex mutex;
  uint32_t size;  // a power of two: of buckets, and of debts
  Index first_free;
  Index last_used;
  std::array<Index, kCapacity> buckets;
  alignas(ipc::kCacheLine) std::array<DebtSet, kCapacity / kWays> debts;
  std::array<Holding, kCapacity> holdings;

 private:
  Index& bucket_of(uint64_t key) { return buckets[key & (size - 1)]; }
  Index make_holding(uint64_t key, ipc::WorkerId owner);
};

}  // namespace proxyd::limits
