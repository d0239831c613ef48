#pragma once

#include <array>
#include <cstdint>

#include "config/config.h"
#include "simulation/world.h"

namespace proxyd::sim {

// Names for the simulated servers. Nothing connects to them.
inline constexpr std::array<uint16_t, 2> kServerPorts{8001, 8002};

// Short of both, an HTTP/2 connection may stop reading for the sake of a queued upload, while a streamed one
// holds the slot that it waits for. Only the queue's timeout ends that, so a calm seed is short of just one.
enum class Scarcity : uint8_t { memory, slots, both };

// A config for this seed, different at each call. In a calm seed its limits are on, but out of reach.
config::Config draw_config(World& world, Scarcity scarcity);

}  // namespace proxyd::sim
