#include "services/cache/checksum.h"

#include <libdeflate.h>

namespace proxyd::cache {

// The library takes a null pointer as a request for the initial value.
uint32_t checksum(uint32_t start, std::string_view bytes) {
  return bytes.empty() ? start : libdeflate_crc32(start, bytes.data(), bytes.size());
}

}  // namespace proxyd::cache
