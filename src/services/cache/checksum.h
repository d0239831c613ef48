#pragma once

#include <cstdint>
#include <string_view>

namespace proxyd::cache {

// CRC-32. Passing the result for some bytes as `start` continues it over the next.
uint32_t checksum(uint32_t start, std::string_view bytes);

template <class T>
std::string_view bytes_of(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof(T)};
}

}  // namespace proxyd::cache
