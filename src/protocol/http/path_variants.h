#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "protocol/http/target.h"

// Variants of a path that routes distinguish, but that some servers treat as the same path.
namespace proxyd::http {

// Latin-1's next line and no-break space, which count as white space in servers that decode bytes as Latin-1.
inline constexpr std::string_view kLatin1Spaces = "\x85\xa0";

bool is_ascii(std::string_view text);

// Replaces the four non-ASCII letters whose other case is an ASCII letter, such as the Kelvin sign. `out`
// must have room for `text`.
std::string_view fold_into_ascii(std::string_view text, char* out);
// Like fold_into_ascii(), and also converts ASCII to lower case.
std::string_view fold_case(std::string_view text, char* out);

// Enumerates the other paths that a server may read a target as: without its ;parameters, with backslashes as
// slashes, trimmed, with its escaped slashes kept, or as Latin-1. Each is decoded and has its slashes merged,
// like Target::path.
class PathVariants {
 public:
  PathVariants(const Target& target, Arena& arena);

  // An upper bound on the length of any variant.
  static size_t longest(const Target& target) {
    return 2 * std::min(target.forwarded.find('?'), target.forwarded.size());
  }

  // The next variant, or nullopt at the end. Most targets have none. The view is valid until the next call,
  // and may repeat an earlier variant.
  std::optional<std::string_view> next();

 private:
  std::string_view sent_;  // the path, still encoded
  unsigned quirks_ = 0;
  size_t position_ = 0;
  char* room_ = nullptr;
};

}  // namespace proxyd::http
