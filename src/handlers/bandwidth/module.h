#pragma once

#include "request/routing/module.h"

namespace proxyd::bandwidth {

// The `bandwidth` option.
extern const routing::Module kModule;

}  // namespace proxyd::bandwidth
