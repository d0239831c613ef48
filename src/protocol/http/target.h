#pragma once

#include <optional>
#include <string_view>

#include "core/base/arena.h"

namespace proxyd::http {

// A normalised request target.
struct Target {
  std::string_view forwarded;  // the client's bytes, with dot segments resolved and leading slashes merged
  std::string_view path;       // for routing: no query, decoded once, repeated slashes merged
};

// Returns nullopt if a dot segment or a NUL is left after decoding, since a route and a backend could then
// read the path differently.
std::optional<Target> normalize_target(std::string_view target, Arena& arena);

// Replaces all leading slashes and backslashes with one slash, since URL parsers read what follows two of
// either as a host.
std::string_view merge_leading_slashes(std::string_view target, Arena& arena);

// Takes one character, or one escape, from text that is not empty. A percent sign that begins no escape
// stands for itself.
char take_decoded(std::string_view& text);

// The host of a valid authority, in lower case, without its port or final dots.
std::string_view host_name(std::string_view authority, Arena& arena);

// Whether this is a path and query that is safe in a request line, or the "*" of OPTIONS.
bool is_valid_target(std::string_view target, std::string_view method);

// A host with an optional port, as in a Host field.
bool is_valid_authority(std::string_view authority);

}  // namespace proxyd::http
