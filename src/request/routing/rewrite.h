#pragma once

#include <optional>

#include "protocol/http/target.h"
#include "request/routing/variables.h"

namespace proxyd::routing {

// The target after the route's `strip_prefix` or `rewrite`. None if what the client sent would climb out of
// the new path.
std::optional<http::Target> rewrite_target(const config::Route& route, const Facts& facts);

// It leads to another site only if `to` says so itself.
std::string_view redirect_target(const config::Template& to, const Facts& facts);

// With an empty $host, its `rewrite` or `redirect` would let the path take the host's place.
bool needs_host(const config::Route& route);

}  // namespace proxyd::routing
