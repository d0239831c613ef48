#include "process/worker/wear.h"

#include "core/base/text.h"
#include "core/os/process.h"
#include "services/telemetry/log.h"

namespace proxyd::worker {
namespace {

constexpr Duration kInterval = std::chrono::milliseconds(100);
constexpr Duration kLifeIfBornTooLarge = std::chrono::seconds(10);

}  // namespace

void Wear::set_limits(const config::Recycle& limits) {
  limits_ = limits;
  timer_.cancel();
  if (!bytes_when_new_) bytes_when_new_ = os::own_resident_bytes();
  const bool limits_memory = limits.memory.bytes != ByteSize::unlimited().bytes;
  if (limits_memory && !bytes_when_new_) {
    telemetry::log(telemetry::Level::warn, "recycle.memory has no effect, since /proc cannot be read");
  } else if (bytes_when_new_ > limits.memory.bytes) {
    telemetry::log(telemetry::Level::warn, concat("recycle.memory is below the ", *bytes_when_new_ / kKiB,
                                                  " KiB that a new worker takes"));
  }
  if (worn_out_ && (limits_memory || limits.requests != kUnlimited)) look();
}

void Wear::look() {
  const uint64_t requests = service_.requests_finished();
  if (limits_.requests != kUnlimited && requests >= limits_.requests)
    return std::exchange(worn_out_, {})(concat("has reached recycle.requests (", requests, " finished)"));
  if (has_outgrown_memory()) return std::exchange(worn_out_, {})("has passed recycle.memory");
  loop_.arm(timer_, kInterval);
}

// The successor of a worker that has served nothing, or that began over the limit, would be no smaller.
bool Wear::has_outgrown_memory() const {
  if (limits_.memory.bytes == ByteSize::unlimited().bytes) return false;
  if (service_.requests_finished() == 0 && service_.connection_count() == 0) return false;
  if (bytes_when_new_ > limits_.memory.bytes && loop_.now() - started_at_ < kLifeIfBornTooLarge) return false;
  return os::own_resident_bytes() > limits_.memory.bytes;
}

}  // namespace proxyd::worker
