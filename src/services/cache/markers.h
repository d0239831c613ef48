#pragma once

#include "services/cache/layout.h"

namespace proxyd::cache {

// Remembers for a while which keys gave a response that could not be shared, so that their requests do not
// queue. A collision only makes one request wait, or not wait, in vain, so no lock is needed.
class Markers {
 public:
  static constexpr Duration kUsually = std::chrono::minutes(2);
  // For an error, which may be over soon.
  static constexpr Duration kBriefly = std::chrono::seconds(2);

  explicit Markers(const Layout& layout) : slots_(layout.markers) {}

  bool has(uint64_t hash, Instant now) const {
    const Marker marker = slot_of(hash).load(std::memory_order_relaxed);
    return marker.fingerprint == fingerprint_of(hash) && marker.until_s > seconds_of(now);
  }
  void set(uint64_t hash, Instant now, Duration lifetime = kUsually) {
    slot_of(hash).store({fingerprint_of(hash), seconds_of(now + lifetime)}, std::memory_order_relaxed);
  }
  void clear(uint64_t hash, Instant now) {
    if (has(hash, now)) slot_of(hash).store({}, std::memory_order_relaxed);
  }

 private:
  static uint32_t fingerprint_of(uint64_t hash) { return static_cast<uint32_t>(hash >> 32U); }
  static uint32_t seconds_of(Instant time) {
    return static_cast<uint32_t>(time.time_since_epoch() / std::chrono::seconds(1));
  }
  std::atomic_ref<Marker> slot_of(uint64_t hash) const {
    return Journal::atomic(slots_[hash % slots_.size()]);
  }

  std::span<const Marker> slots_;
};

}  // namespace proxyd::cache
