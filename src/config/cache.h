#pragma once

#include "core/base/units.h"

namespace proxyd::config {

struct Cache {
  static constexpr ByteSize kLeastMemory{kMiB};
  static constexpr ByteSize kLeastDisk{256 * kKiB};
  static constexpr ByteSize kMostMemory{256 * kGiB};

  ByteSize memory;
  ByteSize disk;  // zero when off
  ByteSize max_object;
  bool is_used = false;  // some route has `cache`; no key sets it
};

}  // namespace proxyd::config
