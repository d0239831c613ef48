#include "backend/backend.h"

#include <algorithm>

#include "base/text.h"

namespace proxyd::backend {

Result<std::vector<Endpoint>> resolve_servers(const config::Backend& settings) {
  std::vector<Endpoint> endpoints;
  for (const config::Server& server : settings.servers) {
    if (server.address.is_unix()) {
      const auto address = os::SocketAddress::from_path(server.address.path);
      if (!address) return address.error();
      endpoints.push_back({*address, "localhost"});
      continue;
    }
    const auto addresses = os::SocketAddress::resolve(server.address.host, server.address.port);
    if (!addresses) return Error{concat("backend ", settings.name, ": ", addresses.error().message)};
    for (const os::SocketAddress& address : *addresses)
      endpoints.push_back({address, server.address.to_string()});
  }
  return endpoints;
}

std::shared_ptr<Server> ServerRegistry::find_or_add(const std::string& backend, const Endpoint& endpoint) {
  std::weak_ptr<Server>& entry =
      servers_[concat(backend, ' ', endpoint.authority, ' ', endpoint.address.to_string())];
  std::shared_ptr<Server> server = entry.lock();
  if (!server) entry = server = std::make_shared<Server>(loop_, backend, endpoint);
  return server;
}

void ServerRegistry::forget_unused() {
  std::erase_if(servers_, [](const auto& entry) { return entry.second.expired(); });
}

Backend::Backend(const config::Backend& settings, const std::vector<Endpoint>& endpoints,
                 ServerRegistry& registry)
    : settings_(&settings) {
  for (const Endpoint& endpoint : endpoints)
    servers_.push_back(registry.find_or_add(settings.name, endpoint));
}

std::shared_ptr<Server> Backend::choose() {
  if (++turn_ >= servers_.size()) turn_ = 0;
  return servers_[turn_];
}

std::shared_ptr<Server> Backend::choose_after(const Server& failed) const {
  const auto at = std::ranges::find_if(servers_, [&](const auto& server) { return server.get() == &failed; });
  return servers_[(at - servers_.begin() + 1) % servers_.size()];
}

}  // namespace proxyd::backend
