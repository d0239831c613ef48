#include "core/base/encoding.h"

#include <algorithm>
#include <array>

namespace proxyd {

std::string_view percent_encode(std::string_view text, const CharSet& kept, Arena& arena) {
  const auto escapes =
      static_cast<size_t>(std::ranges::count_if(text, [&](char c) { return !kept.contains(c); }));
  if (escapes == 0) return text;
  char* const begin = arena.allocate(text.size() + 2 * escapes);
  char* end = begin;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    end = kept.contains(c) ? std::fill_n(end, 1, c)
                           : std::ranges::copy(
                                 std::array{'%', kUpperHexDigits[byte / 16], kUpperHexDigits[byte % 16]}, end)
                                 .out;
  }
  return {begin, end};
}

std::string printable_ascii(std::string_view text) {
  std::string shown(text);
  for (char& c : shown) c = c < ' ' || c > '~' ? '?' : c;
  return shown;
}

}  // namespace proxyd
