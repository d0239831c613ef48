#pragma once

#include <optional>

#include "protocol/http/target.h"
#include "request/request.h"
#include "request/template.h"

// Each function returns a new target for a request. It returns nullopt if that target is not normalised, as
// when the client's text would form a `..` segment and escape the new path.
namespace proxyd::request {

// `prefix` must be decoded, and the request's path must start with it.
std::optional<http::Target> strip_prefix(const Request& request, std::string_view prefix);
// The query is kept, unless `target` has it already through $args or $request_uri.
std::optional<http::Target> replace_target(const Request& request, const Template& target);
// Which routes may take `target`, which `text` gave. With a template such as $1, the client chooses where the
// path starts, and so must not reach `internal` routes. A path that only extends the request's own may.
Reach reach_of(const Request& request, const Template& text, const http::Target& target);

// Encodes the bytes that a request line cannot have.
std::string_view encode_for_target(std::string_view text, Arena& arena);

// For a target that a backend names. It may have spaces and raw UTF-8, as a file's name does.
std::optional<http::Target> parse_servers_target(std::string_view text, Arena& arena);

// The fault for an ambiguous path, whether the client sent it or a template produced it.
inline constexpr http::Fault kAmbiguousPath{http::FaultKind::bad_request,
                                            "the path hides a dot segment or a NUL"};

}  // namespace proxyd::request
