#include "services/telemetry/escape.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/base/encoding.h"

namespace proxyd::telemetry {
namespace {

constexpr std::string_view kHex = kUpperHexDigits;
constexpr size_t kEscapeSize = 4;
constexpr size_t kJsonEscapeSize = 6;

bool needs_escape(unsigned char c, Escape escape) {
  return c < ' ' || c == 0x7f || (escape == Escape::quoted && (c > 0x7f || c == '"' || c == '\\'));
}

// True if none of the eight bytes needs any escape. Each term sets the top bit of some byte if the word has a
// byte of one class: non-ASCII, DEL, control, quote or backslash.
bool is_plain(uint64_t word) {
  constexpr uint64_t kEach = 0x0101010101010101;
  const uint64_t marks = word | (word + kEach) | (word - kEach * ' ') | ((word ^ kEach * '"') - kEach) |
                         ((word ^ kEach * '\\') - kEach);
  return (marks & kEach * 0x80) == 0;
}

size_t plain_length(std::string_view text, Escape escape) {
  size_t length = 0;
  for (uint64_t word = 0; length + sizeof word <= text.size(); length += sizeof word) {
    std::memcpy(&word, text.data() + length, sizeof word);
    if (!is_plain(word)) break;
  }
  while (length < text.size() && !needs_escape(text[length], escape)) ++length;
  return length;
}

struct Character {
  char32_t code = 0;
  size_t size = 0;  // 0 if it is not valid UTF-8
};

Character decode_first(std::string_view text) {
  constexpr std::array<char32_t, 5> kMinCode{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const size_t size = std::countl_one(lead);
  if (size == 0) return {lead, 1};
  if (size == 1 || size > 4 || size > text.size()) return {};
  char32_t code = lead & (0x7fU >> size);
  for (const char c : text.substr(1, size - 1)) {
    if ((c & 0xc0) != 0x80) return {};
    code = code << 6 | (c & 0x3f);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < kMinCode[size] || code > 0x10ffff || is_surrogate ? Character() : Character{code, size};
}

// Returns the number of bytes of `text` consumed.
size_t append_json_character(std::string& out, std::string_view text) {
  const Character character = decode_first(text);
  const char32_t code = character.size > 0 ? character.code : 0xfffd;
  const bool ends_line = code == 0x2028 || code == 0x2029;  // line breaks to some log readers
  if (code == '"' || code == '\\') {
    out.append({'\\', text.front()});
  } else if (code < 0xa0 || ends_line || character.size == 0) {
    out.append({'\\', 'u', kHex[code >> 12], kHex[code >> 8 & 15], kHex[code >> 4 & 15], kHex[code & 15]});
  } else {
    out += text.substr(0, character.size);
  }
  return std::max<size_t>(character.size, 1);
}

}  // namespace

void append_json_text(std::string& out, std::string_view text, size_t max_size) {
  const size_t end = out.size() + max_size - kCut.size();
  while (!text.empty()) {
    const size_t plain = plain_length(text.substr(0, end - out.size()), Escape::quoted);
    out += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty() || out.size() + kJsonEscapeSize > end) break;
    text.remove_prefix(append_json_character(out, text));
  }
  if (!text.empty()) out += kCut;
}

void append_escaped(std::string& out, std::string_view text, Escape escape, size_t max_size) {
  const size_t end = out.size() + max_size - kCut.size();
  while (!text.empty() && out.size() < end) {
    const std::string_view fits = text.substr(0, end - out.size());
    const size_t plain = plain_length(fits, escape);
    out += fits.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty() || out.size() + kEscapeSize > end) break;
    const auto c = static_cast<unsigned char>(text.front());
    out.append("\\x").append({kHex[c / 16], kHex[c % 16]});
    text.remove_prefix(1);
  }
  if (!text.empty()) out += kCut;
}

}  // namespace proxyd::telemetry
