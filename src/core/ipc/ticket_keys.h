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

// The keys that seal TLS session tickets. It needs no lock: the master writes only the slot that is out of
// use, and then counts it in.
class TicketKeys {
 public:
  static constexpr Duration kRotationPeriod = std::chrono::hours(1);
  static constexpr uint64_t kKeysInUse = 3;
  // Even a ticket that was sealed just before a rotation can be opened for this long.
  static constexpr Duration kTicketLife = (kKeysInUse - 1) * kRotationPeriod;

  static TicketKeys& in(const Segment& segment) { return segment.view<TicketKeys, kTicketKeyRegion>(); }

  // For the master. The time of the last rotation is kept here, so that upgrades do not put off the next.
  void rotate_if_due(Instant now);
  Instant rotated_at() const { return rotated_at_; }
  // Oldest first.
  std::vector<TicketKey> in_use() const;
  // Carries on from the keys of another segment. Only before any worker has this one.
  void restore(std::span<const TicketKey> keys, Instant rotated_at);

  // Null before the first rotation.
  const TicketKey* newest() const;
  // Null if it is unknown, or retired.
  const TicketKey* find(std::span<const uint8_t, sizeof(TicketKey::Name)> name) const;

 private:
  static constexpr uint64_t kRingSize = kKeysInUse + 1;

  std::atomic<uint64_t> rotations_;
  std::atomic<Instant> rotated_at_;
  std::array<TicketKey, kRingSize> ring_;
};

}  // namespace proxyd::ipc
