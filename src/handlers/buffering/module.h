#pragma once

#include "request/routing/module.h"

namespace proxyd::buffering {

struct Settings {
  bool buffer_request = false;
  bool buffer_response = false;
  std::optional<ByteSize> max_body;
};

// The `buffer_request`, `buffer_response` and `max_body` options.
extern const routing::Module kModule;

}  // namespace proxyd::buffering
