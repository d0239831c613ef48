#pragma once

#include "simulation/world.h"

namespace proxyd::sim::caching {

// What a seed puts the cache through. The less that is, the more can be required of it.
enum class Plan : uint8_t {
  calm,        // only requests, and the store has room for everything
  busy,        // pages change and are purged, workers reload and drain, and the store is small
  departures,  // like calm, but clients stall and leave, and workers drain and are killed
  faulty,      // like busy, with any fault
};

// Also narrows the world's faults to those of the plan.
inline Plan draw_plan(World& world) {
  if (world.is_fault_free()) return world.rng.one_in(3) ? Plan::calm : Plan::busy;
  if (!world.rng.one_in(3)) return Plan::faulty;
  world.allow_only({&kClientStalls, &kClientResets, &kClientCloses, &kWorkerStops});
  return Plan::departures;
}

constexpr bool has_changes(Plan plan) { return plan == Plan::busy || plan == Plan::faulty; }

// Whether a few of the seed's bodies fill its store.
inline bool is_crowded(Plan plan, const World& world) { return has_changes(plan) && world.scale() > 50'000; }

// The settings of the route under kLenientPath. The other cached route has none.
inline constexpr std::string_view kLenientPath = "/lenient/";
inline constexpr std::chrono::seconds kRouteTtl = 2s;
inline constexpr std::chrono::seconds kRouteStaleWhileRevalidate = 1s;
inline constexpr std::chrono::seconds kRouteStaleIfError = 3s;

}  // namespace proxyd::sim::caching
