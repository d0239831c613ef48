#pragma once

#include "request/routing/module.h"

namespace proxyd::rate_limit {

// The limits on requests in `clients.per_ip`, and a route's `rate` and `burst`. A limit that is off, or an
// address that is exempt, touches no shared memory.
extern const routing::Module kModule;

}  // namespace proxyd::rate_limit
