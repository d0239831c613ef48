#pragma once

#include <array>

#include "services/balance/resolved_config.h"

namespace proxyd::balance {

// The DnsState of each host name in a backend's config. All zeros is an empty table. Every method needs the
// backend's lock.
class DnsStateTable {
 public:
  // Returns a default DnsState for an unknown name.
  DnsState find(std::string_view source) const;
  void put(const ResolvedConfig& resolved, std::string_view source, const DnsState& state);

 private:
  struct Entry {
    uint64_t source_hash;  // 0 while free; written last
    DnsState state;
  };

  std::array<Entry, kMostServers> entries_;
};

}  // namespace proxyd::balance
