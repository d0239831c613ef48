#include "frontend/worker_config.h"

#include "frontend/service.h"

namespace proxyd::frontend {

Result<std::shared_ptr<ConfigSnapshot>> prepare_snapshot(config::Config config) {
  auto snapshot = std::make_shared<ConfigSnapshot>(std::move(config));
  auto servers = tls::make_servers(snapshot->config);
  if (!servers) return servers.error();
  snapshot->tls_servers = std::move(*servers);
  auto clients = tls::make_client_contexts(snapshot->config);
  if (!clients) return clients.error();
  snapshot->tls_clients = std::move(*clients);
  return snapshot;
}

WorkerConfig::WorkerConfig(std::shared_ptr<ConfigSnapshot> snapshot, uint64_t number,
                           backend::PoolRegistry& registry, io::ThreadPool& disk)
    : snapshot_(std::move(snapshot)),
      pools_(registry, snapshot_->config, snapshot_->tls_clients, number),
      file_poller_(registry.loop(), disk, snapshot_->config) {
  context_.handler_state.borrow(pools_);
}

}  // namespace proxyd::frontend
