#pragma once

#include "request/routing/module.h"

namespace proxyd::rewrite {

// `strip_prefix` and `rewrite`, which set Request::rewritten_target.
extern const routing::Module kModule;

}  // namespace proxyd::rewrite
