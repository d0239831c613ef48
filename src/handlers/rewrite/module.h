#pragma once

#include "request/routing/module.h"

namespace proxyd::rewrite {

// The `strip_prefix` and `rewrite` options, which set Request::rewritten_target.
extern const routing::Module kModule;
// The `rewrite_location` and `cookies` options, which make a backend's response fit the public URL.
extern const routing::Module kResponseModule;

}  // namespace proxyd::rewrite
