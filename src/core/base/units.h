#pragma once

#include <chrono>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace proxyd {

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

// A timeout that is `off`. Long enough never to pass, short enough to add to an Instant.
inline constexpr Duration kForever = std::chrono::hours(24 * 365 * 100);

// A count that is `off`.
inline constexpr uint32_t kUnlimited = std::numeric_limits<uint32_t>::max();

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kGiB = 1024 * kMiB;

// A configured size.
struct ByteSize {
  uint64_t bytes = 0;

  // A size that is `off`. Leaves room to add to it.
  static constexpr ByteSize unlimited() { return {uint64_t{1} << 62}; }
  bool operator==(const ByteSize&) const = default;
};

}  // namespace proxyd
