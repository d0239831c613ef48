#pragma once

#include "config/types.h"

namespace proxyd::config {

// The section of a route's `access_log`. It adds its path to Log::route_targets.
Type<RouteLog> route_log();

}  // namespace proxyd::config
