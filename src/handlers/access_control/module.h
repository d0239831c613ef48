#pragma once

#include "request/routing/module.h"

namespace proxyd::access_control {

// The `allow` and `deny` options.
extern const routing::Module kModule;

}  // namespace proxyd::access_control
