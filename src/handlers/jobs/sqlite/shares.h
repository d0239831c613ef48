#pragma once

#include <map>
#include <set>

#include "core/base/client_key.h"

namespace proxyd::jobs::sqlite {

// Tracks the jobs and bytes that each client with a share holds in one store.
class ClientShares {
 public:
  struct Usage {
    uint64_t jobs = 0;  // queued, running or dead
    uint64_t bytes = 0;
  };

  Usage of(ClientKey client) const;
  // Returns the total of the bytes that clients hold above `share` each.
  uint64_t excess_over(uint64_t share) const;
  // Replaces one job's contribution to its client's usage.
  void replace(ClientKey client, Usage before, Usage after);

 private:
  std::map<ClientKey, Usage> usages_;
  std::multiset<uint64_t> sizes_;  // the bytes of each usage
};

}  // namespace proxyd::jobs::sqlite
