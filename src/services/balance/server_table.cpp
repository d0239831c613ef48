#include "services/balance/server_table.h"

#include <algorithm>

#include "services/balance/hash.h"
#include "services/balance/publish.h"

namespace proxyd::balance {
namespace {

using Endpoint = ResolvedConfig::Endpoint;

constexpr uint32_t kMostDoublings = 4;

template <class Test>
bool any_endpoint_for(const ResolvedConfig& resolved, const os::SocketAddress& address, Test test) {
  for (uint32_t index = 0; index < resolved.size(); ++index) {
    const Endpoint& endpoint = resolved[index];
    if (endpoint.kind == Endpoint::Kind::address && endpoint.address == address && test(endpoint))
      return true;
  }
  return false;
}

void apply(const Settings& settings, const Endpoint& endpoint, Server& server) {
  server.source = endpoint.source;
  server.weight = endpoint.weight;
  server.backup = endpoint.backup;
  server.tls = endpoint.tls;
  server.protocol = endpoint.protocol;
  server.credit = 0;
  if (!settings.checks_health) {
    server.healthy = true;
    server.contrary_checks = 0;
  }
  if (settings.eject.failures == kUnlimited) {
    server.clear_failures();
    server.ejected_until = {};
  }
}

}  // namespace

void Server::clear_failures() {
  ejections = 0;
  publish(failures, 0U);
}

Server* ServerTable::find(ServerId id) {
  return id.serial != 0 && id.index < used_ && id_of(id.index) == id ? &servers_[id.index] : nullptr;
}

Server* ServerTable::find(const os::SocketAddress& address) {
  for (Server& server : all()) {
    if (server.serial != 0 && server.address == address) return &server;
  }
  return nullptr;
}

bool ServerTable::prefers(const os::SocketAddress& one, const os::SocketAddress& other) {
  const auto works = [](const Server* server) {
    return server != nullptr && server->listed && server->healthy && server->failures == 0;
  };
  const Server* first = find(one);
  const Server* second = find(other);
  return works(first) && (!works(second) || first->serial < second->serial);
}

void ServerTable::sync_with(const ResolvedConfig& resolved) {
  for (Server& server : all()) {
    if (!any_endpoint_for(resolved, server.address, [](const Endpoint&) { return true; }))
      publish(server.listed, false);
  }
  listed_ = 0;
  awaits_answer_ = short_of_room_ = false;
  std::bitset<kMostServers> seen;
  for (uint32_t number = 0; number < resolved.size(); ++number) {
    const Endpoint& endpoint = resolved[number];
    if (endpoint.kind == Endpoint::Kind::unanswered && endpoint.weight > 0) awaits_answer_ = true;
    if (endpoint.kind != Endpoint::Kind::address) continue;
    Server* server = activate(resolved, endpoint.address);
    if (server == nullptr) {
      short_of_room_ = true;
    } else if (const auto index = static_cast<uint8_t>(server - servers_.data()); !seen[index]) {
      seen[index] = true;
      order_[listed_++] = index;
      apply(resolved.settings(), endpoint, *server);
    }
  }
}

// A removed server that returns while it still has requests keeps its ID, so they count against its slots.
Server* ServerTable::activate(const ResolvedConfig& resolved, const os::SocketAddress& address) {
  Server* server = find(address);
  if (server == nullptr) server = make_room();
  if (server == nullptr || server->listed) return server;
  if (server->in_use() == 0) {
    publish(server->serial, 0U);
    server->address = address;
    server->hash = stable_hash(address.to_string());
    publish(server->serial, ++last_serial_);
  }
  server->healthy = true;
  server->contrary_checks = 0;
  server->drained =
      any_endpoint_for(resolved, address, [](const Endpoint& endpoint) { return endpoint.drained; });
  server->ejected_until = {};
  server->clear_failures();
  server->recent_failures.reset();
  publish(server->listed, true);
  return server;
}

Server* ServerTable::make_room() {
  for (Server& server : all()) {
    if (!server.listed && server.in_use() == 0) return &server;
  }
  return used_ < kMostServers ? &servers_[used_++] : nullptr;
}

bool ServerTable::set_drained(const ResolvedConfig& resolved, std::string_view which, bool drained) {
  const auto is_named = [which](const Endpoint& endpoint) { return endpoint.source.view() == which; };
  bool found = false;
  for (const uint8_t index : listed()) {
    Server& server = servers_[index];
    const std::optional<os::SocketAddress> twin = resolved.twin_of(server.address);
    const bool is_its_address = server.address.to_string() == which || (twin && twin->to_string() == which);
    if (!is_its_address && !any_endpoint_for(resolved, server.address, is_named)) continue;
    server.drained = drained;
    found = true;
  }
  return found;
}

Duration ServerTable::count_failure(Server& server, const config::Eject& eject, Instant now) {
  if (eject.failures == kUnlimited || !server.listed || server.is_ejected(now)) return {};
  if (server.failures < eject.failures) ++server.failures;
  if (server.failures < eject.failures && server.ejections == 0) return {};
  const auto can_take_over = [&](const Server& other) {
    return &other != &server && other.is_usable() && !other.is_ejected(now);
  };
  if (std::ranges::none_of(all(), can_take_over)) return {};
  const int factor = 1 << std::min(server.ejections++, kMostDoublings);
  const Duration time = std::min(eject.time, kForever / factor) * factor;
  server.ejected_at = now;
  server.ejected_until = now + time;
  return time;
}

Instant ServerTable::next_ejection_end(Instant now) {
  Instant next = Instant::max();
  for (const Server& server : all()) {
    if (server.is_ejected(now)) next = std::min(next, server.ejected_until);
  }
  return next;
}

}  // namespace proxyd::balance
