#pragma once

#include "request/routing/module.h"

namespace proxyd::local {

// The `respond`, `redirect`, `ready` and `close` actions, which proxyd answers immediately without a backend.
extern const routing::Module kRespondModule;
extern const routing::Module kRedirectModule;
extern const routing::Module kReadyModule;
extern const routing::Module kCloseModule;
// The `error_pages` option, and the last handler of every route's error chain.
extern const routing::Module kErrorPagesModule;

}  // namespace proxyd::local
