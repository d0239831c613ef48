#pragma once

#include <cstdint>
#include <span>

namespace proxyd::os {

// Fills `bytes` with secure random bytes. They are fetched in batches, so a request rarely pays for a system
// call.
void fill_random(std::span<uint8_t> bytes);
uint64_t random_number();

}  // namespace proxyd::os
