#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "core/base/arena.h"
#include "core/base/text.h"

namespace proxyd {

inline constexpr std::string_view kLowerHexDigits = "0123456789abcdef";
inline constexpr std::string_view kUpperHexDigits = "0123456789ABCDEF";

// In lower case. `out` has room for two digits for each byte.
inline void write_hex(std::span<const uint8_t> bytes, char* out) {
  for (const uint8_t byte : bytes) {
    *out++ = kLowerHexDigits[byte / 16];
    *out++ = kLowerHexDigits[byte % 16];
  }
}

// With each byte that is not in `kept` as %XX. It is `text` itself if there is none.
std::string_view percent_encode(std::string_view text, const CharSet& kept, Arena& arena);

// With a question mark for each other byte, since a terminal takes even some beyond ASCII as commands.
std::string printable_ascii(std::string_view text);

}  // namespace proxyd
