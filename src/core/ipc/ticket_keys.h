#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "core/ipc/segment.h"

namespace proxyd::ipc {

struct TicketKey {
  using Name = std::array<uint8_t, 16>;

  Name name;
  std::array<uint8_t, 32> cipher_key;
  std::array<uint8_t, 32> mac_key;
};

// The keys that encrypt TLS session tickets. No lock is needed: the master writes only the ring element that
// is out of use, and then publishes it by incrementing rotations_.
class TicketKeys {
 public:
  static constexpr Duration kRotationPeriod = std::chrono::hours(1);
  static constexpr uint64_t kKeysInUse = 3;
  // Even a ticket that was issued just before a rotation can be decrypted for this long.
  static constexpr Duration kTicketLife = (kKeysInUse - 1) * kRotationPeriod;

  static TicketKeys& in(const Segment& segment) { return segment.view<TicketKeys, kTicketKeyRegion>(); }

  // Called by the master. The time of the last rotation is kept in shared memory, so that upgrades do not
  // postpone the next one.
  void rotate_if_due(Instant now);
  Instant rotated_at() const { return rotated_at_; }
  // Returns the keys in use, oldest first.
  std::vector<TicketKey> in_use() const;
  // Imports the keys of another segment. Call this only before any worker has mapped this segment.
  void restore(std::span<const TicketKey> keys, Instant rotated_at);

  // Returns null before the first rotation.
  const TicketKey* newest() const;
  // Returns null if the key is unknown or has expired.
  const TicketKey* find(std::span<const uint8_t, sizeof(TicketKey::Name)> name) const;

 private:
  static constexpr uint64_t kRingSize = kKeysInUse + 1;

  std::atomic<uint64_t> rotations_;
  std::atomic<Instant> rotated_at_;
  std::array<TicketKey, kRingSize> ring_;
};

}  // namespace proxyd::ipc
