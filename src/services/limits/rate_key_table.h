#pragma once

#include <optional>
#include <string_view>

#include "config/route.h"
#include "core/base/client_key.h"
#include "core/ipc/local_worker.h"

namespace proxyd::limits {

struct Charge;
struct SharedRate;

// The request rate of each value of a route's `rate_key`, exact over all workers. Clients choose those
// values, so the table has a fixed size and is apart from the AddressTable. This class is only a view of it.
class RateKeyTable {
 public:
  static constexpr size_t kCapacity = 131072;

  struct Key {
    uint64_t scope;  // each is limited separately
    std::string_view text;
    ClientKey sender;
  };

  // Called by the master before any worker starts.
  static void format(const ipc::Segment& segment);

  explicit RateKeyTable(const ipc::LocalWorker& local_worker);

  // Counts one request and returns zero, or counts nothing and returns how long the key must wait. Returns
  // nothing if the table has no room for the key.
  std::optional<Duration> check_rate(const Key& key, const config::Rate& rate, uint32_t burst, Instant now);

  // These three are for the rates of a fleet, whose keys must be the same on every daemon.
  static Charge charge_for(const Key& key, const SharedRate& rate);
  std::optional<Duration> check_shared_rate(const Charge& charge, const SharedRate& rate, Instant now);
  // The key competes for room as if its owner had sent it to this daemon.
  void pay_for(const Charge& charge, Instant taken_at);

 private:
  struct Layout;

  template <class Take>
  std::optional<Duration> count(uint64_t hash, uint32_t owner, uint16_t requests, Instant now,
                                const Take& take);
  uint64_t hash_of(const Charge& charge) const;

  const ipc::LocalWorker& local_worker_;
  Layout& layout_;
};

}  // namespace proxyd::limits
