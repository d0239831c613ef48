#pragma once

#include "request/routing/module.h"

namespace proxyd::compress {

// `compress`.
extern const routing::Module kModule;

}  // namespace proxyd::compress
