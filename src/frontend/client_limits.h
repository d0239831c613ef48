#pragma once

#include <optional>

#include "frontend/forwarding.h"
#include "protocol/http/fault.h"
#include "services/limits/address_table.h"

// What `clients.per_ip` means. A limit that is off, or an address that is exempt, touches nothing shared.
namespace proxyd::frontend {

// A trusted proxy speaks for many clients, so its own connections and requests are not limited.
bool is_limited(const config::Clients& clients, const Origin& origin);

std::optional<http::Fault> admit_connection(limits::AddressTable& table, const config::Clients& clients,
                                            const os::IpAddress& peer, limits::Permit& permit);
// For a client that is_limited().
std::optional<http::Fault> admit_request(limits::AddressTable& table, const config::PerIp& limits,
                                         const os::IpAddress& client, Instant now, limits::Permit& permit);
std::optional<http::Fault> admit_to_route(limits::AddressTable& table, const config::Route& route,
                                          const os::IpAddress& client, Instant now);

}  // namespace proxyd::frontend
