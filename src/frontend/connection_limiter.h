#pragma once

#include <cstdint>
#include <optional>

#include "core/ipc/local_worker.h"
#include "frontend/connection_set.h"
#include "frontend/usage_sampler.h"

namespace proxyd::frontend {

// Enforces `max_connections` across all workers, and this worker's descriptor limit. To make room for a new
// client, it evicts idle and lagging connections first, and then preempts those of the heaviest address.
class ConnectionLimiter : Pinned {
 public:
  enum class Room : uint8_t {
    made,
    asked_for,  // Another worker was asked to evict a connection.
    none,
  };

  static constexpr Duration kTimeForOtherWorker = std::chrono::milliseconds(50);

  ConnectionLimiter(io::Loop& loop, ipc::LocalWorker& local_worker, ConnectionSet& connections);

  void configure(std::optional<uint32_t> max_connections, const config::Clients& clients);
  // The limit for all workers together, with `auto` resolved.
  uint64_t total(uint32_t workers) const { return limit_ ? *limit_ : descriptor_limit_ * workers; }
  // The most connections that this worker could have.
  uint64_t worker_limit() const {
    return limit_ ? std::min<uint64_t>(*limit_, descriptor_limit_) : descriptor_limit_;
  }

  // Reserves capacity for one connection. On success, the caller must add the connection at once.
  bool try_reserve();
  bool is_heavy(ClientKey client) { return connection_usage_.is_heavy(client); }
  // Tries to evict a connection for `client`. `has_asked` means that another worker was already asked to do
  // so, and the client still was not admitted.
  Room make_room(ClientKey client, bool has_asked, Instant now);
  // Closes connections after a call has run out of descriptors. Returns false if none could be closed. With
  // no `client`, as after a failed accept, no request is preempted, because the new client may itself be the
  // heaviest address.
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
  // Descriptors are counted by request, because each request has its own and an HTTP/2 connection may carry
  // many requests.
  UsageSampler descriptor_usage_{loop_, connections_, UsageSampler::Unit::requests};
  uint64_t descriptor_limit_ = 0;
  size_t last_asked_ = 0;  // an index into the worker table
  Instant answer_due_;
  Instant last_freed_;
  // Until this time, capacity that was freed for another worker is left for that worker.
  Instant reserved_until_;
  std::optional<uint32_t> limit_;
  ipc::WakeListener wake_listener_{Callback::to<&ConnectionLimiter::evict_for_others>(this)};
};

}  // namespace proxyd::frontend
