#pragma once

#include <span>
#include <vector>

#include "config/binder.h"
#include "request/routing/interceptor.h"
#include "request/routing/route_traits.h"

namespace proxyd::routing {

class RouteBuilder;

// One feature of routes: its keys, its checks, and the handlers that carry it out. handlers/modules.cpp lists
// them all. A hook that a module does not need stays null.
struct Module {
  // A route must have exactly one action, and may have any options. `route_defaults` may have only options.
  std::vector<config::Key> (*action_keys)() = nullptr;
  std::vector<config::Key> (*option_keys)() = nullptr;
  // The name of another module's action that a route may combine with this one. That action gets the requests
  // that this one declines.
  std::string_view fallback_action;

  // Fills in this module's part of a route's RouteTraits. The route may not be valid yet.
  void (*describe)(const config::Config&, const config::Route&, RouteTraits&) = nullptr;
  // These report mistakes and warnings: for a route, for `route_defaults`, and last for the whole config.
  void (*check_route)(config::Binder&, const config::Node&, const config::Route&) = nullptr;
  void (*check_defaults)(config::Binder&, const config::Node&, const config::Route&) = nullptr;
  void (*finish_config)(config::Binder&, const config::Node& root) = nullptr;

  // Generates routes for paths that the module serves before the routes in the file.
  std::vector<config::Route> (*reserved_routes)(const config::Config&) = nullptr;
  // Makes the handlers that see every request before the routes do, if the config needs any.
  Interceptors (*interceptors)(const config::Config&) = nullptr;
  // Adds the module's handlers to a route, if that route configures it. It runs off the loop.
  void (*install)(RouteBuilder&) = nullptr;
};

using Modules = std::span<const Module* const>;

// Works out the route's RouteTraits afresh, and stores them among its settings.
inline void describe_route(Modules modules, const config::Config& config, config::Route& route) {
  RouteTraits traits;
  for (const Module* module : modules) {
    if (module->describe != nullptr) module->describe(config, route, traits);
  }
  route.edit<RouteTraits>() = std::move(traits);
}

}  // namespace proxyd::routing
