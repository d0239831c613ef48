#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace proxyd::balance {

// Text in shared memory. Whatever does not fit is cut off.
template <size_t Longest>
class BoundedText {
 public:
  static constexpr size_t kLongest = Longest;

  BoundedText() = default;
  explicit BoundedText(std::string_view text)
      : size_(static_cast<uint16_t>(std::min(text.size(), kLongest))) {
    text.copy(bytes_.data(), size_);
  }

  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  uint16_t size_ = 0;
  std::array<char, kLongest> bytes_{};
};

// Holds a backend's name or a server's address.
using ShortText = BoundedText<318>;

}  // namespace proxyd::balance
