#pragma once

#include <cstdint>

#include "config/config.h"
#include "core/ipc/local_worker.h"
#include "core/os/ip_address.h"
#include "services/limits/shard.h"

namespace proxyd::limits {

class AddressTable;

// A claim on one of an address's counts, given back by the destructor. The table outlives it.
class Permit {
 public:
  Permit() = default;
  Permit(Permit&& other) noexcept { *this = std::move(other); }
  Permit& operator=(Permit&& other) noexcept;
  ~Permit() {
    if (table_ != nullptr) give_back(amount_);
  }

  // Part of what it holds, or all.
  void give_back(uint64_t amount);

 private:
  friend class AddressTable;

  AddressTable* table_ = nullptr;
  uint64_t amount_ = 0;
  Shard::Index holding_ = 0;
  uint8_t shard_ = 0;
  Count count_{};
};

// What each client address holds and how fast it asks, exact over all workers. IPv6 counts by /64.
class AddressTable : Pinned {
 public:
  using Holder = Shard::Holder;

  // By the master, before any worker starts.
  static void format(const ipc::Segment& segment);

  explicit AddressTable(const ipc::LocalWorker& local_worker);

  void size_for(uint64_t max_connections);

  // Adds `amount` to `permit`, which is empty or for the same address and count. False if the address would
  // pass `limit`.
  [[nodiscard]] bool claim(Permit& permit, const os::IpAddress& address, Count count, uint64_t amount,
                           uint64_t limit);
  uint64_t total(const os::IpAddress& address, Count count) const;
  // It reads the whole table, so it is for when a budget is full.
  Holder largest_holder(Count count) const;
  uint64_t key_of(const os::IpAddress& address, uint64_t scope = 0) const;

  // Counts one request, and returns zero; or counts nothing, and returns how long the address must wait.
  // Each `scope` has an allowance of its own.
  Duration pace(const os::IpAddress& address, uint64_t scope, const config::Rate& rate, uint32_t burst,
                Instant now);

 private:
  friend class Permit;
  struct Layout;
  class Locked;

  const ipc::LocalWorker& local_worker_;
  Layout& layout_;
};

}  // namespace proxyd::limits
