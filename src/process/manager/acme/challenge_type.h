#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace proxyd::manager {

enum class ChallengeType : uint8_t { dns, http, tls_alpn };

inline constexpr auto kChallengeNames = std::to_array<std::string_view>({"dns-01", "http-01", "tls-alpn-01"});

constexpr std::string_view name_of(ChallengeType type) { return kChallengeNames[static_cast<size_t>(type)]; }

constexpr std::optional<ChallengeType> challenge_named(std::string_view name) {
  const auto* found = std::ranges::find(kChallengeNames, name);
  if (found == kChallengeNames.end()) return std::nullopt;
  return static_cast<ChallengeType>(found - kChallengeNames.begin());
}

}  // namespace proxyd::manager
