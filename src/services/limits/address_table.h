#pragma once

#include <cstdint>

#include "config/config.h"
#include "core/ipc/local_worker.h"
#include "core/os/ip_address.h"
#include "services/limits/shard.h"

namespace proxyd::limits {

class AddressTable;
struct Charge;
struct SharedRate;

// An amount counted against one of an address's limits, and released by the destructor. The table must
// outlive the permit.
class Permit {
 public:
  Permit() = default;
  Permit(Permit&& other) noexcept { *this = std::move(other); }
  Permit& operator=(Permit&& other) noexcept;
  ~Permit() {
    if (table_ != nullptr) give_back(amount_);
  }

  // Releases part or all of the amount.
  void give_back(uint64_t amount);

 private:
  friend class AddressTable;

  AddressTable* table_ = nullptr;
  uint64_t amount_ = 0;
  Shard::Index entry_ = 0;
  uint8_t shard_ = 0;
  Count count_{};
};

// Each client address's resource counts and request rate, exact over all workers. IPv6 addresses are grouped
// by /64.
class AddressTable : Pinned {
 public:
  using AddressTotal = Shard::AddressTotal;

  // Called by the master before any worker starts.
  static void format(const ipc::Segment& segment);

  explicit AddressTable(const ipc::LocalWorker& local_worker);

  void size_for(uint64_t max_connections);

  // Adds `amount` to `permit`, which must be empty or for the same address and count. Returns false if the
  // address would exceed `limit`.
  [[nodiscard]] bool claim(Permit& permit, const os::IpAddress& address, Count count, uint64_t amount,
                           uint64_t limit);
  uint64_t total(const os::IpAddress& address, Count count) const;
  // Scans the whole table, so call it only when a budget is full.
  AddressTotal largest_holder(Count count) const;
  uint64_t key_of(const os::IpAddress& address, uint64_t scope = 0) const;

  // Counts one request and returns zero, or counts nothing and returns how long the address must wait. Each
  // `scope` is limited separately.
  Duration check_rate(const os::IpAddress& address, uint64_t scope, const config::Rate& rate, uint32_t burst,
                      Instant now);

  // These three are for the rates of a fleet, whose keys must be the same on every daemon.
  static uint64_t shared_key_of(const os::IpAddress& address, uint64_t scope);
  Duration check_shared_rate(uint64_t shared_key, const SharedRate& rate, Instant now);
  void pay_for(const Charge& charge, Instant taken_at);

 private:
  friend class Permit;
  struct Layout;
  class Locked;

  Instant& bucket_of(const Locked& shard, uint64_t key);

  const ipc::LocalWorker& local_worker_;
  Layout& layout_;
};

}  // namespace proxyd::limits
