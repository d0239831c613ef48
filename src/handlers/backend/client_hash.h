#pragma once

#include <cstdint>

#include "services/balance/hash.h"
#include "services/balance/shared_backend.h"

namespace proxyd::backend {

// All the bits of `hash` count towards the key.
inline balance::FairKey fair_key_of(uint64_t hash) {
  return static_cast<balance::FairKey>(balance::mix(hash));
}

}  // namespace proxyd::backend
