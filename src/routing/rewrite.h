#pragma once

#include <optional>

#include "http/target.h"
#include "routing/variables.h"

namespace proxyd::routing {

// The target after the route's `strip_prefix` or `rewrite`. None if what the client sent would climb out of
// the new path.
std::optional<http::Target> rewrite_target(const config::Route& route, const Facts& facts);

}  // namespace proxyd::routing
