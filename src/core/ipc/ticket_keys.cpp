#include "core/ipc/ticket_keys.h"

#include <algorithm>

#include "core/os/random.h"

namespace proxyd::ipc {

void TicketKeys::rotate_if_due(Instant now) {
  const uint64_t rotations = rotations_;
  const Instant last = rotated_at_;
  if (rotations != 0 && last <= now && last > now - kRotationPeriod) return;
  TicketKey& key = ring_[(rotations + 1) % kRingSize];
  os::fill_random(key.name);
  os::fill_random(key.cipher_key);
  os::fill_random(key.mac_key);
  rotated_at_ = now;
  rotations_ = rotations + 1;
}

std::vector<TicketKey> TicketKeys::in_use() const {
  const uint64_t rotations = rotations_;
  std::vector<TicketKey> keys;
  for (uint64_t age = std::min(rotations, kKeysInUse); age > 0; --age)
    keys.push_back(ring_[(rotations - age + 1) % kRingSize]);
  return keys;
}

void TicketKeys::restore(std::span<const TicketKey> keys, Instant rotated_at) {
  if (keys.empty()) return;
  for (const TicketKey& key : keys) ring_[++rotations_ % kRingSize] = key;
  rotated_at_ = rotated_at;
}

const TicketKey* TicketKeys::newest() const {
  const uint64_t rotations = rotations_;
  return rotations == 0 ? nullptr : &ring_[rotations % kRingSize];
}

const TicketKey* TicketKeys::find(std::span<const uint8_t, sizeof(TicketKey::Name)> name) const {
  const uint64_t rotations = rotations_;
  for (uint64_t age = 0; age < std::min(rotations, kKeysInUse); ++age) {
    const TicketKey& key = ring_[(rotations - age) % kRingSize];
    if (std::ranges::equal(key.name, name)) return &key;
  }
  return nullptr;
}

}  // namespace proxyd::ipc
