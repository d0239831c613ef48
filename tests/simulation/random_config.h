#pragma once

#include <array>
#include <cstdint>

#include "config/config.h"
#include "simulation/world.h"

namespace proxyd::sim {

// These ports only identify the simulated servers. No real connection is made.
inline constexpr std::array<uint16_t, 2> kServerPorts{8001, 8002};

// In a seed with no faults, every other timeout is half of this.
inline constexpr Duration kFaultFreeStreamTimeout = 2min;
// This outlasts every timeout but stream_timeout, and twice this outlasts stream_timeout.
inline constexpr Duration kLongSilence = kFaultFreeStreamTimeout * 3 / 4;

// Draws a new config at each call. In a seed with no faults, the limits are too high to be reached.
config::Config draw_config(World& world);

}  // namespace proxyd::sim
