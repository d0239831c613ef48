#pragma once

#include <optional>

#include "config/config.h"
#include "protocol/http/fault.h"
#include "services/limits/address_table.h"

namespace proxyd::frontend {

// Applies `clients.per_ip.connections`, and gives the fault if `peer` is over it. A trusted proxy speaks for
// many clients, so its own connections are not limited.
inline std::optional<http::Fault> check_per_ip_limit(limits::AddressTable& table,
                                                     const config::Clients& clients,
                                                     const os::IpAddress& peer, limits::Permit& permit) {
  const uint32_t limit = clients.per_ip.connections;
  if (limit == kUnlimited || clients.per_ip.exempt.contains(peer) || clients.trusted_proxies.contains(peer))
    return {};
  if (table.claim(permit, peer, limits::Count::connections, 1, limit)) return {};
  return http::Fault{http::FaultKind::per_ip_connections, "this address has too many connections",
                     "clients.per_ip.connections"};
}

}  // namespace proxyd::frontend
