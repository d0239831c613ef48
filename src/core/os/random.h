#pragma once

#include <cstdint>
#include <span>

namespace proxyd::os {

// Unpredictable bytes, drawn in batches so that a request pays for no system call.
void fill_random(std::span<uint8_t> bytes);
uint64_t random_number();

}  // namespace proxyd::os
