#pragma once

#include <optional>

#include "protocol/http/target.h"
#include "request/template.h"

// Each function returns the request's new target. It returns nullopt if that target is not normalised, as
// when the client's text would form a `..` segment and escape the new path.
namespace proxyd::rewrite {

// `prefix` must be decoded, and the request's path must start with it.
std::optional<http::Target> strip_prefix(const request::Request& request, std::string_view prefix);
// The query is kept, unless `target` has it already through $args or $request_uri.
std::optional<http::Target> replace_target(const request::Request& request, const request::Template& target);

}  // namespace proxyd::rewrite
