#include "process/worker/server_states.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "config/address.h"

namespace proxyd::worker {
namespace {

void restore_addresses(const Json& reported, const config::Address& name, balance::SharedBackend& shared,
                       Instant now) {
  const std::string source = name.to_string();
  std::vector<os::SocketAddress> addresses;
  for (const Json& server : json::items(reported)) {
    if (json::text(server, "source") != source) continue;
    const auto address = config::parse_server_address(json::text(server, "address"), "/");
    if (const auto ip = address ? os::IpAddress::parse(address->host) : std::nullopt)
      addresses.emplace_back(*ip, address->port);
  }
  if (!addresses.empty()) shared.set_addresses(name, addresses, now);
}

// The old build may have reported a server's two addresses as two servers.
std::vector<std::string> states_of(const balance::ServerInfo& server, const Json& reported) {
  const std::string address = server.address.to_string();
  const std::string twin = server.twin ? server.twin->to_string() : address;
  std::vector<std::string> states;
  for (const Json& report : json::items(reported)) {
    const std::string& reported_address = json::text(report, "address");
    if (reported_address == address || reported_address == twin)
      states.push_back(json::text(report, "state"));
  }
  return states;
}

void restore_backend(const Json& state, const config::Backend& settings, balance::SharedBackend& shared,
                     Instant now) {
  for (const config::Server& entry : settings.servers) {
    if (entry.address.is_name()) restore_addresses(json::field(state, "servers"), entry.address, shared, now);
  }
  for (const Json& entry : json::items(state, "drained_entries"))
    shared.set_drained(json::text(entry), true, now);
  for (const balance::ServerInfo& server : shared.servers(now)) {
    const std::vector<std::string> states = states_of(server, json::field(state, "servers"));
    if (states.empty()) continue;
    const auto count = [&states](std::string_view name) {
      return static_cast<size_t>(std::ranges::count(states, name));
    };
    const bool drained = count("drained") + count("draining") > 0;
    if (drained != server.drained) shared.set_drained(server.address.to_string(), drained, now);
    if (count("down") == states.size()) shared.report_check(server.id, /*passed=*/false, /*needed=*/1, now);
    if (count("ejected") == states.size()) shared.report_unreachable(server.id, now);
  }
}

}  // namespace

void restore_server_states(const Json& states, backend::Pools& pools) {
  if (json::items(states).empty()) return;
  std::unordered_map<std::string_view, const Json*> by_backend;
  for (const Json& state : json::items(states)) by_backend[json::text(state, "backend")] = &state;
  const std::vector<config::Backend>& backends = pools.config().backends;
  for (size_t index = 0; index < backends.size(); ++index) {
    const auto state = by_backend.find(backends[index].name);
    if (state == by_backend.end()) continue;
    if (const std::shared_ptr<backend::Pool>& pool = pools.at(index))
      restore_backend(*state->second, backends[index], pool->shared(), pools.registry().loop().now());
  }
}

}  // namespace proxyd::worker
