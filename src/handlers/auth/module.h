#pragma once

#include "request/routing/module.h"

namespace proxyd::auth {

// The `auth` option: a password file, a service to ask, or both.
extern const routing::Module kModule;

}  // namespace proxyd::auth
