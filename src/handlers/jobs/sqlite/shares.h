#pragma once

#include <map>
#include <set>

#include "core/base/client_key.h"

namespace proxyd::jobs::sqlite {

// What each client that has a share holds in one store.
class Shares {
 public:
  struct Usage {
    uint64_t jobs = 0;  // queued, running or dead
    uint64_t bytes = 0;
  };

  Usage of(ClientKey client) const;
  // The sum of what clients hold past so many bytes each.
  uint64_t excess_over(uint64_t share) const;
  // Replaces one job's part of its client's usage.
  void replace(ClientKey client, Usage before, Usage after);

 private:
  std::map<ClientKey, Usage> usages_;
  std::multiset<uint64_t> sizes_;  // the bytes of each usage
};

}  // namespace proxyd::jobs::sqlite
