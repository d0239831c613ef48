#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace proxyd::http1 {

// Requests are read strictly. Responses come from the operator's own servers, and get the slack that RFC 9112
// allows.
enum class Sender : uint8_t { client, backend };

constexpr bool is_control(char c) {
  return (static_cast<unsigned char>(c) < ' ' && c != '\t') || c == '\x7f';
}

// The offset of the first control character at or after `from`, or the size of `text`.
size_t find_control(std::string_view text, size_t from);

// Finds the empty line that ends a head or a trailer section, and makes sure that the only control characters
// before it are line ends. It looks at each byte once, however the bytes arrive.
class SectionScanner {
 public:
  enum class Outcome : uint8_t { incomplete, complete, malformed, too_large };

  // `text` starts with all that was passed before.
  Outcome scan(std::string_view text, uint64_t limit, Sender sender);

  // Of a complete section, with its empty line.
  size_t size() const { return scanned_; }
  // Whole lines so far, not counting the empty one.
  size_t lines() const { return lines_; }

 private:
  uint32_t scanned_ = 0;
  uint32_t line_start_ = 0;
  uint32_t lines_ = 0;
};

// Takes one line from text that a scanner has passed, and returns it without its end.
std::string_view take_line(std::string_view& text);

}  // namespace proxyd::http1
