#pragma once

#include "request/routing/module.h"

namespace proxyd::compress {

// The `compress` option.
extern const routing::Module kModule;

}  // namespace proxyd::compress
