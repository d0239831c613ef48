#pragma once

#include "request/routing/module.h"

namespace proxyd::files {

// The `files` action. A route may use it alone, or with a `backend` that answers when there is no file.
extern const routing::Module kModule;

}  // namespace proxyd::files
