#pragma once

#include "request/handler.h"
#include "request/routing/matcher.h"
#include "request/routing/route_traits.h"

namespace proxyd::routing {

// A route as the router has it: its settings, its matchers, and its compiled handlers.
struct RouteEntry {
  // `route_settings` outlives the entry.
  explicit RouteEntry(const config::Route& route_settings)
      : settings(route_settings), match(settings.get<Match>()), traits(settings.get<RouteTraits>()) {}

  const config::Route& settings;
  const Match& match;
  const RouteTraits& traits;
  MatcherList matchers{match};
  request::Route route;
};

}  // namespace proxyd::routing
