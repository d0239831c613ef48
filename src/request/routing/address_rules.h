#pragma once

#include <optional>
#include <vector>

#include "core/os/ip_address.h"

namespace proxyd::routing {

// A route's `allow` and `deny`.
struct AddressRules {
  std::optional<os::AddressSet> allow;  // if unset, every address is allowed
  std::optional<os::AddressSet> deny;

  bool empty() const { return !allow && !deny; }
  bool admits(const os::IpAddress& client) const {
    return (!allow || allow->contains(client)) && !(deny && deny->contains(client));
  }
};

// Whether `ranges`, singly or together, contain every address of `range`.
bool is_covered(const os::AddressSet::Range& range, const std::vector<os::AddressSet::Range>& ranges);
bool covers_all(const os::AddressSet& outer, const os::AddressSet& inner);

}  // namespace proxyd::routing
