#pragma once

#include "request/routing/module.h"

namespace proxyd::cache {

// The `cache` option.
extern const routing::Module kModule;

}  // namespace proxyd::cache
