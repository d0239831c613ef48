#pragma once

#include <cstdint>

#include "simulation/world.h"

namespace proxyd::sim {

// Runs a worker's whole life, and ends the process if an invariant fails. The result is a fingerprint of all
// that happened.
uint64_t run_seed(uint64_t seed, Tally& tally, bool tracing);

}  // namespace proxyd::sim
