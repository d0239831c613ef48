#pragma once

#include "request/routing/module.h"

namespace proxyd::local {

// The actions that proxyd answers by itself, at once.
extern const routing::Module kRespondModule;
extern const routing::Module kRedirectModule;
extern const routing::Module kReadyModule;
// `error_pages`, and the handler that ends every route's chain for errors.
extern const routing::Module kErrorPagesModule;

}  // namespace proxyd::local
