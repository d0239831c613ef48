#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// ASCII helpers that ignore the locale.
namespace proxyd {

inline constexpr size_t kNowhere = std::string_view::npos;

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c; }

// -1 if `c` is not a hexadecimal digit.
constexpr int hex_value(char c) {
  if (is_digit(c)) return c - '0';
  const char lower = to_lower(c);
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

constexpr bool equals_ignoring_case(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (to_lower(a[i]) != to_lower(b[i])) return false;
  }
  return true;
}

constexpr bool starts_with_ignoring_case(std::string_view text, std::string_view prefix) {
  return equals_ignoring_case(text.substr(0, prefix.size()), prefix);
}

// Removes spaces and tabs from both ends.
constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Returns what precedes the first `separator`, or everything, and leaves what follows it in `rest`.
constexpr std::string_view take_until(std::string_view& rest, char separator) {
  const size_t at = rest.find(separator);
  const std::string_view front = rest.substr(0, at);
  rest.remove_prefix(at == std::string_view::npos ? rest.size() : at + 1);
  return front;
}

// A set of bytes, as a table.
class CharSet {
 public:
  // The set of ASCII letters, digits and `others`.
  static consteval CharSet alphanumerics_and(std::string_view others) {
    CharSet set;
    for (char c = '0'; c <= 'z'; ++c)
      set.members_[c] = is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
    for (const char c : others) set.members_[c] = true;
    return set;
  }

  constexpr bool contains(char c) const { return members_[static_cast<unsigned char>(c)]; }
  // The length of the longest prefix whose bytes are all in the set.
  constexpr size_t span(std::string_view text) const {
    size_t length = 0;
    while (length < text.size() && contains(text[length])) ++length;
    return length;
  }
  constexpr bool contains_all(std::string_view text) const { return span(text) == text.size(); }

 private:
  std::array<bool, 256> members_{};
};

// Digits only: no sign, no space, no overflow.
std::optional<uint64_t> parse_decimal(std::string_view text);
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);

// A number as text, with no allocation.
class Digits {
 public:
  template <std::integral Number>
  explicit Digits(Number number, int base = 10) {
    size_ = std::to_chars(text_.begin(), text_.end(), number, base).ptr - text_.begin();
  }
  std::string_view view() const { return {text_.data(), size_}; }

 private:
  std::array<char, 24> text_;
  size_t size_ = 0;
};

inline void append_to(std::string& text, std::string_view part) { text += part; }
inline void append_to(std::string& text, char part) { text += part; }
void append_to(std::string& text, std::integral auto part) { text += Digits(part).view(); }

// Joins text, characters and integers.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append_to(text, parts), ...);
  return text;
}

}  // namespace proxyd
