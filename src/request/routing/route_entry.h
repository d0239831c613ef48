#pragma once

#include "request/handler.h"
#include "request/routing/matcher.h"
#include "request/routing/route_traits.h"

namespace proxyd::routing {

// A route as the router has it: its settings, its matchers, and its compiled handlers. A route with a list of
// paths has an entry for each.
struct RouteEntry {
  // Both arguments outlive the entry.
  RouteEntry(const config::Route& route_settings, const PathRule& own_path)
      : settings(route_settings),
        match(settings.get<Match>()),
        traits(settings.get<RouteTraits>()),
        path(own_path) {}
  explicit RouteEntry(const config::Route& route_settings)
      : RouteEntry(route_settings, route_settings.get<Match>().path_rules().front()) {}

  const config::Route& settings;
  const Match& match;
  const RouteTraits& traits;
  const PathRule& path;
  MatcherList matchers{match, path, traits.answers_preflights};
  request::Route route;
  // With `auth`: the route as far as that check, for a request that it guards but does not match.
  std::unique_ptr<request::Route> auth_route;
};

}  // namespace proxyd::routing
