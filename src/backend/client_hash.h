#pragma once

#include <cstdint>

#include "balance/board.h"
#include "balance/hash.h"
#include "os/ip_address.h"

namespace proxyd::backend {

// For ip_hash. FNV-1a, which is the same in every build, so that daemons side by side agree. An IPv6 client
// moves within its /64.
inline uint64_t hash_of(const os::IpAddress& client) {
  const os::IpAddress stable = client.is_v4() ? client : client.masked(64);
  uint64_t hash = 0xcbf29ce484222325U;
  for (const uint8_t byte : stable.bytes()) hash = (hash ^ byte) * 0x100000001b3U;
  return hash;
}

// All the bits of `hash` count towards the key.
inline balance::FairKey fair_key_of(uint64_t hash) {
  return static_cast<balance::FairKey>(balance::mix(hash));
}

}  // namespace proxyd::backend
