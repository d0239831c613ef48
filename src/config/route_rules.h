#pragma once

#include "config/binder.h"

// Checks that span a route's keys, or several routes.
namespace proxyd::config {

void check_respond(Binder& binder, const Node& node, const Respond& respond);
void check_files(Binder& binder, const Node& node, const Files& files);
void check_route_defaults(Binder& binder, const Node& node, const RouteOptions& options);
void check_route(Binder& binder, const Node& node, const Route& route);
void check_routes(Binder& binder, const Node& node, const std::vector<Route>& routes);

}  // namespace proxyd::config
