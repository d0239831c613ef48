#pragma once

#include <memory>
#include <vector>

#include "config/config.h"
#include "core/io/thread_pool.h"
#include "handlers/backend/pool.h"
#include "handlers/modules.h"
#include "request/routing/route_table.h"
#include "services/tls/client.h"
#include "services/tls/server.h"

namespace proxyd::frontend {

// A config and all that is worked out from it. It never changes, and belongs to no thread.
struct ConfigSnapshot : Pinned {
  explicit ConfigSnapshot(config::Config settings)
      : config(std::move(settings)), routes(config, handlers::modules()) {}

  config::Config config;
  routing::RouteTable routes;
  tls::Servers tls_servers;
  std::vector<tls::ClientContext> tls_clients;
};

// A snapshot joined to the state that a worker carries from one config to the next. Each request holds the
// one that it began with.
class WorkerConfig : Pinned {
 public:
  WorkerConfig(std::shared_ptr<ConfigSnapshot> snapshot, uint64_t number, backend::PoolRegistry& registry,
               io::ThreadPool& cpu);
  // Hands the snapshot to the pool, since freeing a large one would hold up the loop.
  ~WorkerConfig();

  const config::Config& config() const { return snapshot_->config; }
  const routing::RouteTable& routes() const { return snapshot_->routes; }
  request::ConfigContext& context() { return context_; }
  backend::Pools& pools() { return pools_; }

 private:
  std::shared_ptr<ConfigSnapshot> snapshot_;
  backend::Pools pools_;
  request::ConfigContext context_{snapshot_->config};
  io::ThreadPool& cpu_;
};

}  // namespace proxyd::frontend
