#pragma once

#include "simulation/world.h"

namespace proxyd::sim {

// Runs a worker's whole life, and ends the process if an invariant fails.
void run_scenario(World& world);

}  // namespace proxyd::sim
