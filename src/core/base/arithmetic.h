#pragma once

#include <algorithm>
#include <cstdint>

namespace proxyd {

constexpr uint64_t subtract_or_zero(uint64_t from, uint64_t amount) { return from - std::min(from, amount); }

}  // namespace proxyd
