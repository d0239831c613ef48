#pragma once

#include <optional>

#include "protocol/http/target.h"
#include "request/template.h"

// Each function gives the request's new target, or none if what the client sent would climb out of the new
// path.
namespace proxyd::rewrite {

// `prefix` is decoded, and the request's path starts with it.
std::optional<http::Target> strip_prefix(const request::Request& request, std::string_view prefix);
// The query is kept, unless `target` has it already through $args or $request_uri.
std::optional<http::Target> replace_target(const request::Request& request, const request::Template& target);

}  // namespace proxyd::rewrite
