#pragma once

#include "request/routing/module.h"

namespace proxyd::metrics {

// The `metrics` action.
extern const routing::Module kModule;

}  // namespace proxyd::metrics
