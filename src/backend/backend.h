#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backend/connection_pool.h"
#include "base/result.h"
#include "config/config.h"
#include "os/socket_address.h"

namespace proxyd::backend {

struct Endpoint {
  os::SocketAddress address;
  std::string authority;  // the Host for a request that has none
};

// Every address of every server. It blocks.
Result<std::vector<Endpoint>> resolve_servers(const config::Backend& settings);

// One address of one backend, in one worker. It outlasts reloads that keep both.
struct Server {
  Server(io::Loop& loop, std::string backend_name, Endpoint where)
      : backend(std::move(backend_name)),
        endpoint(std::move(where)),
        name(endpoint.address.to_string()),
        idle(loop) {}

  std::string backend;
  Endpoint endpoint;
  std::string name;
  ConnectionPool idle;
  Instant last_answer;
};

// Finds the servers that earlier configs left.
class ServerRegistry {
 public:
  explicit ServerRegistry(io::Loop& loop) : loop_(loop) {}

  std::shared_ptr<Server> find_or_add(const std::string& backend, const Endpoint& endpoint);
  void forget_unused();

 private:
  io::Loop& loop_;
  std::map<std::string, std::weak_ptr<Server>> servers_;
};

// A backend as one config has it.
class Backend {
 public:
  // `settings` outlives it.
  Backend(const config::Backend& settings, const std::vector<Endpoint>& endpoints, ServerRegistry& registry);

  const config::Backend& settings() const { return *settings_; }
  size_t server_count() const { return servers_.size(); }
  std::shared_ptr<Server> choose();
  std::shared_ptr<Server> choose_after(const Server& failed) const;

 private:
  const config::Backend* settings_;
  std::vector<std::shared_ptr<Server>> servers_;
  size_t turn_ = 0;
};

}  // namespace proxyd::backend
