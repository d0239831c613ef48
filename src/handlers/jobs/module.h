#pragma once

#include "request/routing/module.h"

namespace proxyd::jobs {

// The `job` action with its `async` option, and the routes that serve tickets.
extern const routing::Module kModule;

}  // namespace proxyd::jobs
