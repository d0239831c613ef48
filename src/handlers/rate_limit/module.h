#pragma once

#include "request/routing/module.h"

namespace proxyd::rate_limit {

// Enforces the request limits in `clients.per_ip`, and a route's `rate`, `burst` and `rate_key`. No shared
// memory is accessed for a limit that is off or an address that is exempt.
extern const routing::Module kModule;

}  // namespace proxyd::rate_limit
