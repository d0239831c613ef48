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

// Writes lower case. `out` must have room for two digits per byte.
inline void write_hex(std::span<const uint8_t> bytes, char* out) {
  for (const uint8_t byte : bytes) {
    *out++ = kLowerHexDigits[byte / 16];
    *out++ = kLowerHexDigits[byte % 16];
  }
}

// Encodes each byte that is not in `kept` as %XX. Returns `text` itself if no byte needs encoding.
std::string_view percent_encode(std::string_view text, const CharSet& kept, Arena& arena);

// Replaces every other byte with a question mark, since terminals treat even some non-ASCII bytes as
// commands.
std::string printable_ascii(std::string_view text);

}  // namespace proxyd
