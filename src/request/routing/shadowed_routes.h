#pragma once

#include "config/binder.h"

namespace proxyd::routing {

// Warns of each route that can never match, because earlier routes take all its requests. `node` is the list.
void warn_of_shadowed_routes(config::Binder& binder, const config::Node& node,
                             const std::vector<config::Route>& routes);

}  // namespace proxyd::routing
