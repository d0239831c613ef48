#pragma once

#include "core/base/client_key.h"
#include "core/os/ip_address.h"

namespace proxyd::os {

// Uses FNV-1a, which is the same in every build, so that daemons running side by side agree on `ip_hash`. An
// IPv6 address is reduced to its /64, since a client can change address within that.
inline ClientKey key_of(const IpAddress& client) {
  const IpAddress stable = client.is_v4() ? client : client.masked(64);
  ClientKey hash = 0xcbf29ce484222325U;
  for (const uint8_t byte : stable.bytes()) hash = (hash ^ byte) * 0x100000001b3U;
  return hash;
}

}  // namespace proxyd::os
