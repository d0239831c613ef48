#pragma once

#include "request/routing/module.h"

namespace proxyd::access_log {

// The `access_log` option, which gives a route's requests a log of their own, or none.
extern const routing::Module kModule;

}  // namespace proxyd::access_log
