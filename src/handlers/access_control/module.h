#pragma once

#include "request/routing/module.h"

namespace proxyd::access_control {

// `allow` and `deny`.
extern const routing::Module kModule;

}  // namespace proxyd::access_control
