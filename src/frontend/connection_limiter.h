#pragma once

#include <cstdint>
#include <optional>

#include "core/ipc/local_worker.h"
#include "frontend/connection_set.h"
#include "frontend/usage_sampler.h"

namespace proxyd::frontend {

// Holds connections to `max_connections` over all workers, and this worker to its descriptors. Idle and slow
// connections give way to newcomers, and then those of the address that holds most.
class ConnectionLimiter : Pinned {
 public:
  enum class Room : uint8_t {
    made,
    asked_for,  // from another worker
    none,
  };

  static constexpr Duration kTimeForOtherWorker = std::chrono::milliseconds(50);

  ConnectionLimiter(io::Loop& loop, ipc::LocalWorker& local_worker, ConnectionSet& connections);

  void configure(std::optional<uint32_t> max_connections, const config::Clients& clients);
  // The limit, with `auto` worked out.
  uint64_t total(uint32_t workers) const { return limit_ ? *limit_ : descriptor_limit_ * workers; }
  // The most that this worker could have.
  uint64_t worker_limit() const {
    return limit_ ? std::min<uint64_t>(*limit_, descriptor_limit_) : descriptor_limit_;
  }

  // If true, a connection must be added at once.
  bool try_reserve();
  bool is_heavy(ClientKey client) { return connection_usage_.is_heavy(client); }
  // `has_asked` says that another worker was asked for this newcomer, and no place came of it.
  Room make_room(ClientKey client, bool has_asked, Instant now);
  // For when a descriptor could not be had. False if nothing could be closed. With no `client`, as for an
  // accept, no request is displaced, since the heaviest address itself may be the one that asks.
  bool free_descriptors(std::optional<ClientKey> client);

 private:
  bool make_room_here(ClientKey client, std::string_view reason);
  ipc::WorkerEntry* worker_idle_longest();
  void ask_next_worker(Instant now);
  void evict_for_others();

  io::Loop& loop_;
  ipc::LocalWorker& local_worker_;
  ConnectionSet& connections_;
  UsageSampler connection_usage_{loop_, connections_, UsageSampler::Unit::connections};
  // Each request has descriptors of its own, and one HTTP/2 connection may have many requests.
  UsageSampler descriptor_usage_{loop_, connections_, UsageSampler::Unit::requests};
  uint64_t descriptor_limit_ = 0;
  size_t last_asked_ = 0;  // a seat
  Instant answer_due_;
  Instant last_freed_;
  Instant reserved_until_;  // a place that was made for another worker is left to it
  std::optional<uint32_t> limit_;
  ipc::WakeListener wake_listener_{Callback::to<&ConnectionLimiter::evict_for_others>(this)};
};

}  // namespace proxyd::frontend
