#pragma once

#include "request/routing/module.h"

namespace proxyd::rewrite {

// The `strip_prefix` and `rewrite` options, which set Request::rewritten_target.
extern const routing::Module kModule;

}  // namespace proxyd::rewrite
