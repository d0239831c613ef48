#pragma once

#include "request/routing/module.h"

namespace proxyd::forwarding {

// Builds Request::upstream_head for every route that reaches an application. The module has no config keys.
extern const routing::Module kModule;

}  // namespace proxyd::forwarding
