#pragma once

#include "config/types.h"

namespace proxyd::request {

// The top-level `maps`. It defines their variables for the keys that are bound after it.
config::Type<Extensions> maps_type();

}  // namespace proxyd::request
