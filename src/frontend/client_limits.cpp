#include "frontend/client_limits.h"

namespace proxyd::frontend {
namespace {

using http::Fault;
using http::FaultKind;
using limits::Count;

constexpr Fault kManyConnections{FaultKind::per_ip_connections, "this address has too many connections",
                                 "clients.per_ip.connections"};
constexpr Fault kManyRequests{FaultKind::per_ip_requests, "this address has too many requests in progress",
                              "clients.per_ip.requests"};
constexpr Fault kTooFast{FaultKind::per_ip_rate, "this address is sending requests too fast",
                         "clients.per_ip.rate"};

constexpr Fault kTooFastForRoute{FaultKind::route_rate, "this address is using the route too fast",
                                 "routes[].rate"};

}  // namespace

bool is_limited(const config::Clients& clients, const Origin& origin) {
  return !clients.per_ip.exempt.contains(origin.client) && !origin.is_proxy_itself;
}

std::optional<Fault> admit_connection(limits::AddressTable& table, const config::Clients& clients,
                                      const os::IpAddress& peer, limits::Permit& permit) {
  const uint32_t limit = clients.per_ip.connections;
  if (limit == kUnlimited || clients.per_ip.exempt.contains(peer) || clients.trusted_proxies.contains(peer))
    return {};
  if (table.claim(permit, peer, Count::connections, 1, limit)) return {};
  return kManyConnections;
}

std::optional<Fault> admit_request(limits::AddressTable& table, const config::PerIp& limits,
                                   const os::IpAddress& client, Instant now, limits::Permit& permit) {
  if (limits.requests != kUnlimited && !table.claim(permit, client, Count::requests, 1, limits.requests))
    return kManyRequests;
  if (!limits.rate) return {};
  const Duration wait =
      table.check_rate(client, 0, *limits.rate, limits.burst.value_or(limits.rate->one_seconds_worth()), now);
  if (wait == Duration::zero()) return {};
  return kTooFast.with_retry_after(wait);
}

std::optional<Fault> admit_to_route(limits::AddressTable& table, const config::Route& route,
                                    const os::IpAddress& client, Instant now) {
  if (!route.rate) return {};
  const Duration wait = table.check_rate(client, route.identity, *route.rate,
                                         route.burst.value_or(route.rate->one_seconds_worth()), now);
  return wait == Duration::zero() ? std::optional<Fault>() : kTooFastForRoute.with_retry_after(wait);
}

}  // namespace proxyd::frontend
