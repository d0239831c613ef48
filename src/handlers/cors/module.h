#pragma once

#include "request/routing/module.h"

namespace proxyd::cors {

// The `cors` option.
extern const routing::Module kModule;

}  // namespace proxyd::cors
