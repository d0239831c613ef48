#pragma once

#include "request/routing/module.h"

namespace proxyd::headers {

// The `request_headers` and `response_headers` options.
extern const routing::Module kModule;

}  // namespace proxyd::headers
