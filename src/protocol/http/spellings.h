#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "protocol/http/target.h"

// The spellings of a path that routes tell apart, and some servers do not.
namespace proxyd::http {

// Latin-1's next line and no-break space, which count as white space where bytes are read as letters.
inline constexpr std::string_view kLatin1Spaces = "\x85\xa0";

bool is_ascii(std::string_view text);

// Replaces the four letters beyond ASCII whose other case is within it, such as the Kelvin sign. `out` has
// room for `text`.
std::string_view fold_into_ascii(std::string_view text, char* out);
// The same, and then ASCII's capitals too.
std::string_view fold_case(std::string_view text, char* out);

// The other paths that a server may take a target for: without its ;parameters, with slashes for its
// backslashes, trimmed, with its escaped slashes kept, or as Latin-1. Each is decoded and merged as
// Target::path is.
class Readings {
 public:
  Readings(const Target& target, Arena& arena);

  // No reading is longer.
  static size_t longest(const Target& target) {
    return 2 * std::min(target.forwarded.find('?'), target.forwarded.size());
  }

  // None at the end, which for most targets is at once. It lasts until the next call, and may be a repeat.
  std::optional<std::string_view> next();

 private:
  std::string_view sent_;  // the path, still encoded
  unsigned quirks_ = 0;
  size_t position_ = 0;
  char* room_ = nullptr;
};

}  // namespace proxyd::http
