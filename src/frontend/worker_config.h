#pragma once

#include <memory>
#include <vector>

#include "config/config.h"
#include "handlers/backend/pool.h"
#include "handlers/modules.h"
#include "request/routing/route_table.h"
#include "request/routing/watched_file.h"
#include "services/tls/client.h"
#include "services/tls/server.h"

namespace proxyd::frontend {

// A config with its compiled routes and TLS contexts. It is immutable, so any thread may build or free it.
struct ConfigSnapshot : Pinned {
  explicit ConfigSnapshot(config::Config settings)
      : config(std::move(settings)), routes(config, handlers::modules()) {}

  config::Config config;
  routing::RouteTable routes;
  tls::Servers tls_servers;
  std::vector<tls::ClientContext> tls_clients;
};

// One config as a worker runs it: the snapshot, and backend pools whose state survives reloads. Each request
// keeps alive the WorkerConfig that it began with.
class WorkerConfig : Pinned {
 public:
  WorkerConfig(std::shared_ptr<ConfigSnapshot> snapshot, uint64_t number, backend::PoolRegistry& registry,
               io::ThreadPool& disk);

  const config::Config& config() const { return snapshot_->config; }
  const routing::RouteTable& routes() const { return snapshot_->routes; }
  request::ConfigContext& context() { return context_; }
  backend::Pools& pools() { return pools_; }

 private:
  std::shared_ptr<ConfigSnapshot> snapshot_;
  backend::Pools pools_;
  request::ConfigContext context_{snapshot_->config, &snapshot_->routes};
  routing::FilePoller file_poller_;
};

}  // namespace proxyd::frontend
