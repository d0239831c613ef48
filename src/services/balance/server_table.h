#pragma once

#include <array>
#include <atomic>
#include <span>

#include "services/balance/recent_failures.h"
#include "services/balance/resolved_config.h"

namespace proxyd::balance {

// The shared state of one server address.
struct Server {
  uint32_t in_use() const { return granted + lock_free; }
  bool is_full() const { return in_use() >= slots; }
  bool is_usable() const { return listed && healthy && !drained && weight > 0; }
  bool is_ejected(Instant now) const { return now < ejected_until; }
  void clear_failures();

  // These three are also read without the lock.
  std::atomic<uint32_t> serial;
  std::atomic<uint32_t> failures;    // consecutive
  std::atomic<Duration> late_after;  // see AutoSlots::late_after()

  uint32_t ejections;  // since the last success
  uint32_t granted;    // derived from the records
  uint32_t lock_free;  // summed over the workers; stale while the lock-free path leads to this server
  uint32_t slots;      // from the settings, or from its AutoSlots; kUnlimited when off
  uint32_t weight;
  uint32_t contrary_checks;  // consecutive health checks that disagree with `healthy`
  bool listed;               // in the config; an unlisted server only finishes its requests
  bool backup;
  bool healthy;
  bool drained;
  bool tls;
  bool has_auto_slots;  // the AutoSlots at its index has been used
  config::Protocol protocol;
  Instant ejected_at;
  Instant ejected_until;
  int64_t credit;  // for weighted round robin
  uint64_t hash;
  os::SocketAddress address;
  ShortText source;
  RecentFailures recent_failures;
};

// A backend's servers, kept in step with its ResolvedConfig. Every method needs the backend's lock.
class ServerTable {
 public:
  Server& operator[](uint32_t index) { return servers_[index]; }
  ServerId id_of(uint32_t index) const { return {index, servers_[index].serial}; }
  Server* find(ServerId id);
  // Includes servers that have been removed from the config.
  std::span<Server> all() { return std::span(servers_).first(used_); }
  // The indexes of the configured servers, in the config's order.
  std::span<const uint8_t> listed() const { return std::span(order_).first(listed_); }

  // Whether the server at `one` works, and the server at `other` is absent, failing or newer.
  bool prefers(const os::SocketAddress& one, const os::SocketAddress& other);

  // Whether some name has had no DNS answer yet, or some address is waiting for a free index.
  bool expects_more() const { return awaits_answer_ || short_of_room_; }
  bool is_short_of_room() const { return short_of_room_; }

  // Safe to run again after a worker died at any point in it.
  void sync_with(const ResolvedConfig& resolved);
  // `which` is an address or a config entry. Returns false if it matches no server.
  bool set_drained(const ResolvedConfig& resolved, std::string_view which, bool drained);
  // Returns how long this failure ejects the server for, or zero.
  Duration count_failure(Server& server, const config::Eject& eject, Instant now);
  // When the next ejection ends.
  Instant next_ejection_end(Instant now);

 private:
  Server* find(const os::SocketAddress& address);
  Server* make_room();
  Server* activate(const ResolvedConfig& resolved, const os::SocketAddress& address);

  uint32_t used_;
  uint32_t listed_;
  uint32_t last_serial_;
  bool awaits_answer_;
  bool short_of_room_;
  std::array<uint8_t, kMostServers> order_;
  std::array<Server, kMostServers> servers_;
  static_assert(kMostServers <= 256);
};

}  // namespace proxyd::balance
