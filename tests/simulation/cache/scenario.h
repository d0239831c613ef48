#pragma once

#include "simulation/world.h"

namespace proxyd::sim::caching {

// Sends crowds to the cached routes of several workers, and ends the process if an invariant fails.
void run_scenario(World& world);
// A full run fails unless each of these occurs in some seed.
std::vector<std::string> required_events();

}  // namespace proxyd::sim::caching
