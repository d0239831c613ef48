#pragma once

#include <cstdint>

#include "simulation/world.h"

namespace proxyd::sim {

// Runs a worker's whole life, and ends the process if an invariant fails. Returns a fingerprint of the run,
// for comparing two runs of one seed.
uint64_t run_seed(uint64_t seed, EventCounts& counts, bool tracing);

}  // namespace proxyd::sim
