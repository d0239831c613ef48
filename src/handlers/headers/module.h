#pragma once

#include "request/routing/module.h"

namespace proxyd::headers {

// `request_headers` and `response_headers`.
extern const routing::Module kModule;

}  // namespace proxyd::headers
