#include "os/random.h"

#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/check.h"

namespace proxyd::os {
namespace {

// Children execute the binary afresh, so no two processes share a batch.
constinit thread_local std::array<uint8_t, 4096> batch{};
constinit thread_local size_t unused = 0;

}  // namespace

void fill_random(std::span<uint8_t> bytes) {
  while (!bytes.empty()) {
    if (unused == 0) {
      PROXYD_CHECK(RAND_bytes(batch.data(), static_cast<int>(batch.size())) == 1);
      unused = batch.size();
    }
    const size_t count = std::min(unused, bytes.size());
    unused -= count;
    std::copy_n(&batch[unused], count, bytes.begin());
    bytes = bytes.subspan(count);
  }
}

uint64_t random_number() {
  std::array<uint8_t, sizeof(uint64_t)> bytes{};
  fill_random(bytes);
  return std::bit_cast<uint64_t>(bytes);
}

}  // namespace proxyd::os
