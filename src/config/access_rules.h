#pragma once

#include "config/binder.h"

namespace proxyd::config {

// Warns of an `allow` that lets nobody in. `node` is a route, or `route_defaults`.
void check_allow_and_deny(Binder& binder, const Node& node, const RouteOptions& options);

}  // namespace proxyd::config
