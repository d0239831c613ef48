#include "proxy/generation.h"

#include "proxy/service.h"

namespace proxyd::proxy {

Result<std::shared_ptr<Snapshot>> prepare_snapshot(config::Config config) {
  auto snapshot = std::make_shared<Snapshot>(Snapshot{std::move(config)});
  for (const config::Backend& settings : snapshot->config.backends) {
    Result<std::vector<backend::Endpoint>> endpoints = backend::resolve_servers(settings);
    if (!endpoints) return endpoints.error();
    snapshot->endpoints.push_back(std::move(*endpoints));
  }
  return snapshot;
}

Generation::Generation(std::shared_ptr<Snapshot> snapshot, backend::ServerRegistry& servers,
                       io::ThreadPool& cpu)
    : snapshot_(std::move(snapshot)), cpu_(cpu) {
  backends_.reserve(config().backends.size());
  for (size_t i = 0; i < config().backends.size(); ++i) {
    backends_.emplace_back(config().backends[i], snapshot_->endpoints[i], servers);
  }
}

Generation::~Generation() {
  auto last = std::make_shared<std::shared_ptr<Snapshot>>(std::move(snapshot_));
  io::Task task = cpu_.submit([last] { last->reset(); }, [](const std::exception_ptr&) {});
  if (task) task.detach();
}

}  // namespace proxyd::proxy
