#pragma once

#include <map>

#include "base/client_key.h"
#include "config/config.h"
#include "proxy/connection_set.h"

namespace proxyd::proxy {

// How many of a worker's places or descriptors each address holds, apart from those that `clients.per_ip`
// exempts. It counts only when asked, which is when they have run out, so it costs a connection nothing.
class ClientCensus : Pinned {
 public:
  enum class Unit : uint8_t { connections, requests };

  ClientCensus(io::Loop& loop, ConnectionSet& connections, Unit unit)
      : loop_(loop), connections_(connections), unit_(unit) {}

  void set_exempt(const config::Clients& clients);

  // An address is heavy if it holds more than a browser would, or over a quarter of a small worker.
  bool is_heavy(ClientKey client);
  // None if no address is heavy.
  std::optional<ClientKey> heaviest();
  // The newest connection of the heaviest address, if that outweighs `claimant`. The caller must close it.
  Connection* choose_victim(ClientKey claimant);

 private:
  void refresh();
  std::optional<ClientKey> key_of(const Connection& connection) const;
  uint64_t weight_of(const Connection& connection) const;
  uint64_t held_by(ClientKey client) const;

  io::Loop& loop_;
  ConnectionSet& connections_;
  Unit unit_;
  os::AddressSet exempt_;
  os::AddressSet trusted_proxies_;
  Instant stale_at_;
  std::map<ClientKey, uint64_t> held_;
  ClientKey largest_ = 0;
  uint64_t most_for_light_ = 0;
};

}  // namespace proxyd::proxy
