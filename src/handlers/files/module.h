#pragma once

#include "request/routing/module.h"

namespace proxyd::files {

// The `files` action, alone or before a `backend`.
extern const routing::Module kModule;

}  // namespace proxyd::files
