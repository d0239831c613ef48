#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace proxyd::http {

inline constexpr size_t kMostRanges = 32;

struct ByteRange {
  uint64_t offset = 0;
  uint64_t length = 0;

  bool operator==(const ByteRange&) const = default;
};

// The parts of a `size`-byte representation that a Range field asks for. The vector is empty if no range is
// satisfiable. Returns nullopt if the field must be ignored: it is malformed, has too many ranges, or asks
// for more than the whole.
std::optional<std::vector<ByteRange>> parse_ranges(std::string_view field, uint64_t size);

}  // namespace proxyd::http
