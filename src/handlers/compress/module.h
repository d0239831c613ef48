#pragma once

#include "handlers/compress/negotiation.h"
#include "request/routing/module.h"

namespace proxyd::compress {

struct Settings {
  std::optional<Compress> compress;
};

// The `compress` option.
extern const routing::Module kModule;

}  // namespace proxyd::compress
