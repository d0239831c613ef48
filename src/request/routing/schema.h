#pragma once

#include "config/schema.h"
#include "request/routing/module.h"

namespace proxyd::routing {

// Puts the keys of the matchers and of the modules together, as `routes` and `route_defaults`. `modules`
// outlives the result.
config::RouteSchema make_route_schema(Modules modules);

}  // namespace proxyd::routing
