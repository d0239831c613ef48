#pragma once

#include "simulation/world.h"

// Runs `slots: auto` before a simulated application, and checks how well it is used.
namespace proxyd::sim::sizing {

void run_scenario(World& world);
std::vector<std::string> required_events();

}  // namespace proxyd::sim::sizing
