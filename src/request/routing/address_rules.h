#pragma once

#include <optional>

#include "core/os/address_set.h"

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

// Whether `outer` has every client of `inner`, even a peer on a Unix socket.
inline bool covers_all(const os::AddressSet& outer, const os::AddressSet& inner) {
  return (outer.contains({}) || !inner.contains({})) && outer.covers(inner);
}

}  // namespace proxyd::routing
