#pragma once

#include <map>

#include "config/config.h"
#include "core/base/client_key.h"
#include "frontend/connection_set.h"

namespace proxyd::frontend {

// Stands for a client whose address is not known yet: one behind a trusted proxy, or one that waits at
// another worker or in an accept queue.
inline constexpr ClientKey kUnknownClient = 0;

// Estimates how many of a worker's connections or requests each client address has. Trusted proxies and
// addresses that `clients.per_ip` exempts are left out. It samples only on demand, when a limit has been
// reached, so it adds no cost per connection.
class UsageSampler : Pinned {
 public:
  enum class Unit : uint8_t { connections, requests };

  UsageSampler(io::Loop& loop, ConnectionSet& connections, Unit unit)
      : loop_(loop), connections_(connections), unit_(unit) {}

  void set_exempt(const config::Clients& clients);

  // An address is heavy if it has more than a browser would use, or over a quarter of the worker's total.
  bool is_heavy(ClientKey client);
  // Returns the filter for ConnectionSet::evict(). If `claimant` is heavy, or is unknown and could be, the
  // filter protects the connections of clients that are not heavy.
  ConnectionSet::Filter protected_from(ClientKey claimant);
  // Ends the newest connection of the heaviest address, or one request on it. Returns false unless that
  // address is heavy and has at least twice what `claimant` would then have.
  bool preempt_for(ClientKey claimant, const http::Fault& fault);

 private:
  void refresh();
  ClientKey largest();
  void find_largest();
  // Calls `count` with the client's address, once for the connection or once for each of its requests,
  // whichever is being sampled.
  void for_each_unit(const Connection& connection,
                     const std::function<void(const os::IpAddress&)>& count) const;
  Connection* newest_of(ClientKey client);
  uint64_t held_by(ClientKey client) const;

  io::Loop& loop_;
  ConnectionSet& connections_;
  Unit unit_;
  os::AddressSet exempt_;
  os::AddressSet trusted_proxies_;
  Instant stale_at_;
  std::map<ClientKey, uint64_t> held_;
  ClientKey largest_ = 0;
  uint64_t heavy_threshold_ = 0;
};

}  // namespace proxyd::frontend
