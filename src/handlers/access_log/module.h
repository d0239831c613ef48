#pragma once

#include "request/routing/module.h"

namespace proxyd::access_log {

// The `access_log` option, which can leave a route's requests out of the access log.
extern const routing::Module kModule;

}  // namespace proxyd::access_log
