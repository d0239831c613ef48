#pragma once

#include "config/schema.h"
#include "request/routing/module.h"

namespace proxyd::handlers {

routing::Modules modules();
// Every key of the daemon's config, those of the modules included.
const config::Schema& schema();

}  // namespace proxyd::handlers
