#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "core/base/check.h"
#include "core/base/slice.h"

namespace proxyd::fuzz {

// Each target defines this. It aborts if a property does not hold.
void check_input(std::string_view bytes);

inline constexpr size_t kAllAtOnce = kGiB;

// The sizes of piece in which an input is fed again, after it was fed all at once.
inline std::array<size_t, 2> piece_sizes(std::string_view bytes) { return {1, bytes.size() % 23 + 2}; }

inline std::string_view take_piece(std::string_view& rest, size_t most) {
  const std::string_view piece = rest.substr(0, most);
  rest.remove_prefix(piece.size());
  return piece;
}

// `bytes` must have that many.
inline uint64_t take_big_endian(std::string_view& bytes, size_t size) {
  PROXYD_CHECK(bytes.size() >= size);
  uint64_t number = 0;
  for (const unsigned char byte : take_piece(bytes, size)) number = number << 8U | byte;
  return number;
}

inline std::string big_endian(uint64_t number, size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(number >> (8 * size));
  return bytes;
}

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline bool has_control(std::string_view text, std::string_view allowed = {}) {
  return std::ranges::any_of(text, [allowed](char c) {
    return (static_cast<unsigned char>(c) < ' ' || c == '\x7f') && !contains(allowed, {&c, 1});
  });
}

// Stands for a socket on which bytes arrive in pieces.
class Feed {
 public:
  Feed(std::string_view bytes, size_t piece) : rest_(bytes), piece_(piece) {}

  // False at the end.
  bool receive() {
    if (rest_.empty()) return false;
    input_.append(take_piece(rest_, piece_));
    return true;
  }

  Slice& input() { return input_; }
  size_t piece() const { return piece_; }
  size_t unread() const { return input_.size() + rest_.size(); }

 private:
  std::string_view rest_;
  size_t piece_;
  Slice input_;
};

}  // namespace proxyd::fuzz
