#pragma once

#include "request/routing/module.h"

namespace proxyd::forwarding {

// Makes Request::upstream_head for every route that reaches an application. It has no keys.
extern const routing::Module kModule;

}  // namespace proxyd::forwarding
