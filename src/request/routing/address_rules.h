#pragma once

#include <optional>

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

}  // namespace proxyd::routing
