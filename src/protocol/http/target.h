#pragma once

#include <optional>
#include <string_view>

#include "core/base/arena.h"

namespace proxyd::http {

struct Target {
  std::string_view forwarded;  // the client's bytes, with dot segments resolved and leading slashes merged
  std::string_view path;       // for routing: no query, decoded once, repeated slashes merged
};

// None if a route and a backend could read the path differently: a dot segment or NUL is left after decoding.
std::optional<Target> normalize_target(std::string_view target, Arena& arena);

// With one slash for all the slashes and backslashes at its start, since URL parsers read what follows two of
// either kind as a host.
std::string_view merge_leading_slashes(std::string_view target, Arena& arena);

// Takes one character, or one escape, from text that is not empty. A percent sign that begins no escape
// stands for itself.
char take_decoded(std::string_view& text);

// The host of a valid authority, in lower case, without its port or final dots.
std::string_view host_name(std::string_view authority, Arena& arena);

// A path and query that can stand in a request line, or the "*" of OPTIONS.
bool is_valid_target(std::string_view target, std::string_view method);

// A host with an optional port, as in a Host field.
bool is_valid_authority(std::string_view authority);

}  // namespace proxyd::http
