#pragma once

#include "config/binder.h"

namespace proxyd::config {

// The top-level keys, and through their shapes all the others.
const Section& schema();

// The result is of use only if `report` has not failed.
Config bind_config(const Node& root, const Context& context, Report& report);

}  // namespace proxyd::config
