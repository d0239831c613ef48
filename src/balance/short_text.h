#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace proxyd::balance {

// A backend's name or a server's address, in shared memory.
class ShortText {
 public:
  static constexpr size_t kLongest = 318;

  ShortText() = default;
  explicit ShortText(std::string_view text) : size_(static_cast<uint16_t>(std::min(text.size(), kLongest))) {
    text.copy(bytes_.data(), size_);
  }

  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  uint16_t size_ = 0;
  std::array<char, kLongest> bytes_{};
};

}  // namespace proxyd::balance
