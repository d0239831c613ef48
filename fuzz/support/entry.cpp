#include <cstdint>

#include "support/input.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  proxyd::fuzz::check_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
