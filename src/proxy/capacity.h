#pragma once

#include <cstdint>
#include <optional>

#include "ipc/member.h"
#include "proxy/connection_set.h"

namespace proxyd::proxy {

// Holds connections to `max_connections` over all workers, and this worker to its descriptors, by making the
// longest idle give way to newcomers.
class Capacity : Pinned {
 public:
  enum class Room : uint8_t {
    made,
    asked_for,  // from another worker
    none,
  };

  static constexpr Duration kTimeForOtherWorker = std::chrono::milliseconds(50);

  Capacity(ipc::Member& member, ConnectionSet& connections);

  void set_limit(std::optional<uint32_t> max_connections);
  // The limit, with `auto` worked out.
  uint64_t total(uint32_t workers) const { return limit_ ? *limit_ : own_limit_ * workers; }

  // If true, a connection must be added at once.
  bool take_place();
  Room make_room(Instant now);
  // For when a descriptor could not be had. False if nothing could be closed.
  bool free_descriptors();

 private:
  void ask_for_a_laggard(Instant now);
  void evict_for_others();

  ipc::Member& member_;
  ConnectionSet& connections_;
  uint64_t own_limit_ = 0;
  size_t last_asked_ = 0;  // a seat
  Instant answer_due_;
  std::optional<uint32_t> limit_;
  ipc::BellListener bell_{Callback::to<&Capacity::evict_for_others>(this)};
};

}  // namespace proxyd::proxy
