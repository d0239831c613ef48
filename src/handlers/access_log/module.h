#pragma once

#include "request/routing/module.h"

namespace proxyd::access_log {

// `access_log`, which leaves a route's requests out of the log.
extern const routing::Module kModule;

}  // namespace proxyd::access_log
