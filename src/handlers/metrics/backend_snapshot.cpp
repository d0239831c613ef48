#include "handlers/metrics/backend_snapshot.h"

#include <unordered_map>

namespace proxyd::metrics {
namespace {

constexpr size_t kMostBackends = 1000;
constexpr size_t kMostServers = 2000;

}  // namespace

// Backends are taken in their order in shared memory, which is stable, so the same ones are omitted each
// time.
BackendSnapshot BackendSnapshot::take(backend::Pools& pools) {
  const std::vector<config::Backend>& configured = pools.config().backends;
  const balance::BackendList backends =
      balance::SharedBackend::list(pools.registry().local_worker(), kMostBackends);
  std::unordered_map<std::string_view, std::optional<size_t>> index_by_name;
  for (const std::string& name : backends.first_names) index_by_name[name];
  for (size_t index = 0; index < configured.size(); ++index) {
    if (const auto found = index_by_name.find(configured[index].name); found != index_by_name.end())
      found->second = index;
  }

  BackendSnapshot snapshot{.omitted = backends.count - backends.first_names.size()};
  const Instant now = pools.registry().loop().now();
  size_t servers = 0;
  for (const std::string& name : backends.first_names) {
    const std::optional<size_t> index = index_by_name[name];
    if (!index) continue;  // a reload has removed the backend
    backend::Pool* pool = servers < kMostServers ? pools.at(*index).get() : nullptr;
    if (pool == nullptr) {
      ++snapshot.omitted;
      continue;
    }
    snapshot.backends.push_back(
        {&configured[*index], pool->shared().stats(now), pool->shared().servers(now)});
    servers += snapshot.backends.back().servers.size();
  }
  return snapshot;
}

std::string_view state_name(const balance::ServerInfo& server) {
  if (server.drained) return "drained";
  if (!server.healthy) return "down";
  if (server.ejected) return "ejected";
  return server.failing ? "failing" : "up";
}

std::optional<control::ErrorReport> last_error_of(const balance::ServerInfo& server) {
  if (!server.last_error) return std::nullopt;
  return control::ErrorReport{server.last_error->type, server.last_error->cause, server.last_error->age};
}

}  // namespace proxyd::metrics
