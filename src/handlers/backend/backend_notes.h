#pragma once

#include "request/explanation.h"

namespace proxyd::backend {

// Tells `proxyctl explain` how this backend would treat the request.
void note_backend(const config::Backend& backend, Duration response_timeout, const request::Request& request,
                  request::Explanation& explanation);

}  // namespace proxyd::backend
