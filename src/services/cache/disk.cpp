#include "services/cache/disk.h"

#include "core/base/text.h"

namespace proxyd::cache {

uint32_t Disk::store_tag() const {
  return static_cast<uint32_t>(limits::siphash(table_.header().seed, "store"));
}

void Disk::warn(std::string_view what, int error) {
  if (!warnings_.admits(telemetry::Level::warn, loop_.now())) return;
  warnings_.log(telemetry::Level::warn,
                concat("cache: ", what, ": ", error == kDamaged ? "it is damaged" : describe_errno(error)));
}

}  // namespace proxyd::cache
