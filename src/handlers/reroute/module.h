#pragma once

#include "request/routing/module.h"

namespace proxyd::reroute {

// The `reroute` action, and the fields that an `internal` route takes over from an X-Accel-Redirect.
extern const routing::Module kModule;
// The `reroute_on` option.
extern const routing::Module kOnStatusModule;

}  // namespace proxyd::reroute
