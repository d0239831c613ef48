#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace proxyd::limits {

using SipKey = std::array<uint64_t, 2>;

// SipHash-2-4. Whoever does not know `key` cannot choose texts that collide. OpenSSL has it only behind an
// interface that allocates.
uint64_t siphash(const SipKey& key, std::string_view text);

}  // namespace proxyd::limits
