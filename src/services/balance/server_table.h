#pragma once

#include <array>
#include <atomic>
#include <span>

#include "services/balance/plan.h"
#include "services/balance/recent_failures.h"

namespace proxyd::balance {

struct Server {
  uint32_t in_use() const { return granted + lock_free; }
  bool is_usable() const { return listed && healthy && !drained; }
  bool is_ejected(Instant now) const { return now < ejected_until; }
  void forgive();

  // These two are also read without the lock.
  std::atomic<uint32_t> serial;
  std::atomic<uint32_t> failures;  // in a row

  uint32_t ejections;  // since the last success
  uint32_t granted;    // derived from the records
  uint32_t lock_free;  // derived from the lanes; out of date while the lock-free path leads here
  uint32_t weight;
  uint32_t contrary_checks;  // in a row, against `healthy`
  bool listed;               // in the plan; otherwise it only finishes its requests
  bool backup;
  bool healthy;
  bool drained;
  bool tls;
  Instant ejected_at;
  Instant ejected_until;
  int64_t credit;  // in the weighted rotation
  uint64_t hash;
  os::SocketAddress address;
  ShortText source;
  RecentFailures recent_failures;
};

// A backend's servers, which follow its plan. Everything here needs the board's lock.
class ServerTable {
 public:
  Server& operator[](uint32_t index) { return servers_[index]; }
  ServerId id_of(uint32_t index) const { return {index, servers_[index].serial}; }
  Server* find(ServerId id);
  // Removed ones too.
  std::span<Server> all() { return std::span(servers_).first(used_); }
  // Indexes, in the config's order.
  std::span<const uint8_t> listed() const { return std::span(order_).first(listed_); }

  // Whether the server at `one` works, and any at `other` is failing or came later.
  bool outranks(const os::SocketAddress& one, const os::SocketAddress& other);

  // Some name has had no answer yet, or some address has no index yet.
  bool expects_more() const { return awaits_answer_ || short_of_room_; }
  bool is_short_of_room() const { return short_of_room_; }

  // Can be begun again after being cut short at any point.
  void follow(const Plan& plan);
  // By address or by entry. False if it covers no server.
  bool set_drained(const Plan& plan, std::string_view which, bool drained);
  // How long this ejects it for, or zero.
  Duration count_failure(Server& server, const config::Eject& eject, Instant now);
  // When the next ejection ends.
  Instant next_return(Instant now);

 private:
  Server* find(const os::SocketAddress& address);
  Server* make_room();
  Server* enlist(const Plan& plan, const os::SocketAddress& address);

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
