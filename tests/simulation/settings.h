#pragma once

#include <array>
#include <cstdint>

#include "config/config.h"
#include "simulation/world.h"

namespace proxyd::sim {

// Names for the simulated servers. Nothing connects to them.
inline constexpr std::array<uint16_t, 2> kServerPorts{8001, 8002};

// In a seed with no faults, every other timeout is half of this.
inline constexpr Duration kCalmStreamTimeout = 2min;

// A config for this seed, different at each call. In a calm seed its limits are on, but out of reach.
config::Config draw_config(World& world);

}  // namespace proxyd::sim
