#include "core/os/random.h"

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

#include "core/base/check.h"

namespace proxyd::os {
namespace {

// Children execute the binary afresh, so no two processes share a batch.
constinit thread_local std::array<uint8_t, 4096> batch{};
constinit thread_local size_t unused = 0;

// Reads from the kernel, since initialising OpenSSL's generator costs each process megabytes.
void refill() {
  while (unused < batch.size()) {
    const ssize_t count = ::getrandom(&batch[unused], batch.size() - unused, 0);
    PROXYD_CHECK(count > 0 || errno == EINTR);
    unused += std::max<ssize_t>(count, 0);
  }
}

}  // namespace

void fill_random(std::span<uint8_t> bytes) {
  while (!bytes.empty()) {
    if (unused == 0) refill();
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
