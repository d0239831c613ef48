#include "services/balance/resolved_config.h"

#include <algorithm>

#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

using Endpoint = ResolvedConfig::Endpoint;

auto comes_from(std::string_view source) {
  return [source](const Endpoint& endpoint) { return endpoint.source.view() == source; };
}

Endpoint first_endpoint_of(const config::Address& entry, const ShortText& source) {
  Endpoint endpoint{.source = source, .kind = Endpoint::Kind::address};
  if (entry.is_unix()) {
    const Result<os::SocketAddress> address = os::SocketAddress::from_path(entry.path);
    if (address) endpoint.address = *address;
    if (!address) endpoint.kind = Endpoint::Kind::unresolved;
  } else if (const std::optional<os::IpAddress> ip = os::IpAddress::parse(entry.host)) {
    endpoint.address = os::SocketAddress(*ip, entry.port);
  } else {
    endpoint.kind = Endpoint::Kind::unanswered;
  }
  return endpoint;
}

// The fields in which the endpoints of one name differ.
struct EndpointKey {
  Endpoint::Kind kind;
  os::SocketAddress address;
  bool operator==(const EndpointKey&) const = default;
};

// Finds an IPv4 and an IPv6 address that belong to one server. Among more than two addresses, only the
// loopback pair is known to. IPv4 comes first unless IPv6 is preferred, because the server with the first
// address keeps its requests and its drain state.
std::vector<EndpointKey> twins_among(std::span<const os::SocketAddress> addresses,
                                     const ResolvedConfig::Preference& prefers) {
  const auto find = [addresses](int family, std::string_view loopback) {
    return std::ranges::find_if(addresses, [&, ip = os::IpAddress::parse(loopback)](const auto& address) {
      return address.family() == family && (addresses.size() == 2 || address.ip() == ip);
    });
  };
  const auto ipv4 = find(AF_INET, "127.0.0.1");
  const auto ipv6 = find(AF_INET6, "::1");
  if (ipv4 == addresses.end() || ipv6 == addresses.end()) return {};
  if (prefers(*ipv6, *ipv4)) return {{Endpoint::Kind::address, *ipv6}, {Endpoint::Kind::twin, *ipv4}};
  return {{Endpoint::Kind::address, *ipv4}, {Endpoint::Kind::twin, *ipv6}};
}

std::vector<EndpointKey> keys_of(std::span<const os::SocketAddress> addresses, size_t most_servers,
                                 const ResolvedConfig::Preference& prefers) {
  const std::vector<EndpointKey> twins = twins_among(addresses, prefers);
  std::vector<EndpointKey> keys = twins;
  size_t servers = twins.size() / 2;
  for (const os::SocketAddress& address : addresses) {
    const bool is_twin = std::ranges::find(twins, address, &EndpointKey::address) != twins.end();
    if (!is_twin && ++servers <= most_servers) keys.push_back({Endpoint::Kind::address, address});
  }
  return keys;
}

Settings settings_of(uint64_t generation, const config::Backend& backend) {
  return {.generation = generation,
          .configured = true,
          .checks_health = backend.health.has_value(),
          .balance = backend.balance.method,
          .order = backend.queue.order,
          .slots = backend.slots,
          .queue_size = std::min(backend.queue.size, config::kLongestQueue),
          .queue_timeout = backend.queue.timeout,
          .eject = backend.eject};
}

}  // namespace

std::optional<os::SocketAddress> ResolvedConfig::twin_of(const os::SocketAddress& address) const {
  for (uint32_t index = 1; index < size(); ++index) {
    const Endpoint& endpoint = (*this)[index];
    if (endpoint.kind == Endpoint::Kind::twin && (*this)[index - 1].address == address)
      return endpoint.address;
  }
  return std::nullopt;
}

bool ResolvedConfig::awaits_primary() const {
  for (uint32_t index = 0; index < size(); ++index) {
    const Endpoint& endpoint = (*this)[index];
    if (endpoint.kind == Endpoint::Kind::unanswered && !endpoint.backup && endpoint.weight > 0) return true;
  }
  return false;
}

bool ResolvedConfig::has_addresses(std::string_view source,
                                   std::span<const os::SocketAddress> addresses) const {
  std::vector<EndpointKey> known;
  for (uint32_t index = 0; index < size(); ++index) {
    const Endpoint& endpoint = (*this)[index];
    if (endpoint.source.view() != source) continue;
    if (endpoint.kind == Endpoint::Kind::unanswered) return false;
    if (endpoint.kind != Endpoint::Kind::unresolved) known.push_back({endpoint.kind, endpoint.address});
  }
  // Twins keep their current order.
  const auto is_first = [&known](const os::SocketAddress& address, const os::SocketAddress& /*other*/) {
    return std::ranges::count(known, EndpointKey{Endpoint::Kind::address, address}) > 0;
  };
  return std::ranges::is_permutation(known, keys_of(addresses, addresses.size(), is_first));
}

void ResolvedConfig::configure(uint64_t generation, const config::Backend& backend) {
  const std::vector<Endpoint> before = endpoints();
  std::vector<Endpoint> after;
  for (const config::Server& entry : backend.servers) {
    const ShortText source(entry.address.to_string());
    if (std::ranges::any_of(after, comes_from(source.view()))) continue;
    const size_t first = after.size();
    std::ranges::copy_if(before, std::back_inserter(after), comes_from(source.view()));
    if (after.size() == first) after.push_back(first_endpoint_of(entry.address, source));
    for (Endpoint& endpoint : std::span(after).subspan(first)) {
      endpoint.weight = entry.weight;
      endpoint.backup = entry.backup;
      endpoint.tls = entry.address.tls;
      endpoint.protocol = backend.protocol;
    }
  }
  commit(settings_of(generation, backend), after);
}

void ResolvedConfig::set_addresses(std::string_view source, std::span<const os::SocketAddress> addresses,
                                   const Preference& prefers) {
  std::vector<Endpoint> all = endpoints();
  const auto first = std::ranges::find_if(all, comes_from(source));
  if (first == all.end()) return;
  Endpoint endpoint = *first;
  auto next = all.erase(first, std::find_if_not(first, all.end(), comes_from(source)));
  // A long DNS answer must not crowd out the other entries.
  const size_t others = all.size() - std::ranges::count(all, Endpoint::Kind::twin, &Endpoint::kind);
  const size_t room = kMostServers - std::min(others, kMostServers - 1);
  endpoint.kind = Endpoint::Kind::unresolved;
  if (addresses.empty()) all.insert(next, endpoint);
  for (const EndpointKey& key : keys_of(addresses, room, prefers)) {
    endpoint.kind = key.kind;
    endpoint.address = key.address;
    next = all.insert(next, endpoint) + 1;
  }
  commit(settings(), all);
}

bool ResolvedConfig::set_drained(std::string_view source, bool drained) {
  std::vector<Endpoint> all = endpoints();
  if (std::ranges::none_of(all, comes_from(source))) return false;
  for (Endpoint& endpoint : all) {
    if (endpoint.source.view() == source) endpoint.drained = drained;
  }
  commit(settings(), all);
  return true;
}

std::vector<Endpoint> ResolvedConfig::endpoints() const {
  std::vector<Endpoint> all;
  all.reserve(size());
  for (uint32_t index = 0; index < size(); ++index) all.push_back((*this)[index]);
  return all;
}

void ResolvedConfig::commit(const Settings& settings, std::span<const Endpoint> endpoints) {
  const uint32_t spare = 1 - current_;
  settings_[spare] = settings;
  sizes_[spare] = static_cast<uint32_t>(std::min(endpoints.size(), kMostEndpoints));
  for (uint32_t index = 0; index < sizes_[spare]; ++index) endpoints_[index][spare] = endpoints[index];
  publish(current_, spare);
}

}  // namespace proxyd::balance
