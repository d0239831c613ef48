#include "process/worker/recycle_monitor.h"

#include "core/base/text.h"
#include "core/os/process.h"
#include "services/telemetry/log.h"

namespace proxyd::worker {
namespace {

constexpr Duration kInterval = std::chrono::milliseconds(100);
constexpr Duration kMinLifetimeIfStartedTooLarge = std::chrono::seconds(10);

}  // namespace

void RecycleMonitor::set_limits(const config::Recycle& limits) {
  limits_ = limits;
  timer_.cancel();
  if (!bytes_at_start_) bytes_at_start_ = os::own_resident_bytes();
  const bool limits_memory = limits.memory.bytes != ByteSize::unlimited().bytes;
  if (limits_memory && !bytes_at_start_) {
    telemetry::log(telemetry::Level::warn, "recycle.memory has no effect, since /proc cannot be read");
  } else if (bytes_at_start_ > limits.memory.bytes) {
    telemetry::log(telemetry::Level::warn, concat("recycle.memory is below the ", *bytes_at_start_ / kKiB,
                                                  " KiB that a new worker takes"));
  }
  if (on_limit_ && (limits_memory || limits.requests != kUnlimited)) check();
}

void RecycleMonitor::check() {
  const uint64_t requests = service_.requests_finished();
  if (limits_.requests != kUnlimited && requests >= limits_.requests)
    return std::exchange(on_limit_, {})(concat("has reached recycle.requests (", requests, " finished)"));
  if (exceeds_memory_limit()) return std::exchange(on_limit_, {})("has passed recycle.memory");
  loop_.arm(timer_, kInterval);
}

// Replacing a worker that has served nothing, or that started above the limit, would not save memory. So the
// first is never recycled, and the second only after a minimum lifetime.
bool RecycleMonitor::exceeds_memory_limit() const {
  if (limits_.memory.bytes == ByteSize::unlimited().bytes) return false;
  if (service_.requests_finished() == 0 && service_.connection_count() == 0) return false;
  if (bytes_at_start_ > limits_.memory.bytes && loop_.now() - started_at_ < kMinLifetimeIfStartedTooLarge)
    return false;
  return os::own_resident_bytes() > limits_.memory.bytes;
}

}  // namespace proxyd::worker
