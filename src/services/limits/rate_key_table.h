#pragma once

#include <optional>
#include <string_view>

#include "config/route.h"
#include "core/base/client_key.h"
#include "core/ipc/local_worker.h"

namespace proxyd::limits {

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

 private:
  struct Layout;

  const ipc::LocalWorker& local_worker_;
  Layout& layout_;
};

}  // namespace proxyd::limits
