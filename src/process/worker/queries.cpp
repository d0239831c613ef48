#include "process/worker/queries.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/wording.h"
#include "core/base/text.h"
#include "handlers/metrics/backend_snapshot.h"
#include "process/worker/top_report.h"
#include "services/control/backend_report.h"
#include "services/control/choices.h"
#include "services/control/worker_protocol.h"

namespace proxyd::worker {
namespace {

namespace topic = control::topic;
using control::ServerReport;
using control::ServerState;

constexpr size_t kServersPerPage = 256;

std::optional<size_t> find_backend(const config::Config& config, const std::string& name, size_t likely = 0) {
  if (likely < config.backends.size() && config.backends[likely].name == name) return likely;
  for (size_t index = 0; index < config.backends.size(); ++index) {
    if (config.backends[index].name == name) return index;
  }
  return std::nullopt;
}

ServerState state_of(const balance::ServerInfo& server) {
  if (server.drained) return server.in_use > 0 ? ServerState::draining : ServerState::drained;
  if (!server.healthy) return ServerState::down;
  if (server.ejected) return ServerState::ejected;
  return server.failing ? ServerState::failing : ServerState::up;
}

// Lists the servers in shared memory, followed by the configured host names that have resolved to none.
std::vector<ServerReport> list_servers(const config::Backend& settings, balance::SharedBackend& shared,
                                       Instant now) {
  std::vector<ServerReport> reports;
  for (const balance::ServerInfo& server : shared.servers(now)) {
    reports.push_back({server.address.to_string(), server.source, server.weight, server.backup,
                       state_of(server), server.in_use, metrics::last_error_of(server), server.slots,
                       server.capacity});
  }
  for (const config::Server& entry : settings.servers) {
    if (!entry.address.is_name()) continue;
    ServerReport name = ServerReport::unused(entry);
    const auto is_its = [&name](const ServerReport& report) { return report.source == name.source; };
    if (std::none_of(reports.begin(), reports.end(), is_its)) reports.push_back(std::move(name));
  }
  return reports;
}

control::BackendReport report_on(const config::Backend& settings, balance::SharedBackend& shared,
                                 Instant now) {
  const balance::BackendStats stats = shared.stats(now);
  return {.name = settings.name,
          .slots = settings.slots.is_on() ? std::optional(stats.slots) : std::nullopt,
          .in_use = stats.in_use,
          .queue_depth = stats.waiting,
          .oldest_wait = stats.oldest_wait,
          .mean_wait = stats.mean_wait,
          .newest_first = stats.newest_first,
          .arrivals_per_second = stats.arrivals_per_second,
          .service_time = stats.service_time,
          .servers = list_servers(settings, shared, now),
          .has_auto_slots = settings.slots.is_auto};
}

Json describe_backends(const Json& details, backend::Pools& pools) {
  Json page = Json::array();
  size_t servers = 0;
  for (const Json& name : json::items(details, "names")) {
    if (servers >= kServersPerPage) break;
    const bool is_used = balance::SharedBackend::exists(pools.registry().local_worker(), json::text(name));
    const size_t likely = json::count(details, "first") + page.size();
    const auto index = is_used ? find_backend(pools.config(), json::text(name), likely) : std::nullopt;
    if (!index) {
      page.push_back(nullptr);
      continue;
    }
    const config::Backend& settings = pools.config().backends[*index];
    const std::shared_ptr<backend::Pool>& pool = pools.at(*index);
    const Instant now = pools.registry().loop().now();
    Json report =
        pool ? report_on(settings, pool->shared(), now).to_json() : control::describe_unknown(settings);
    if (pool && json::flag(details, "with_drains"))
      report["drained_entries"] = Json(pool->shared().drained_entries(now));
    page.push_back(std::move(report));
    servers += json::items(page.back(), "servers").size();
  }
  return page;
}

// Every name that a command may use for a server: the configured entries, and the addresses that host names
// resolved to.
std::vector<std::string> names_of(const config::Backend& settings,
                                  const std::vector<balance::ServerInfo>& servers) {
  std::vector<std::string> names;
  names.reserve(settings.servers.size());
  for (const config::Server& entry : settings.servers) names.push_back(entry.address.to_string());
  for (const balance::ServerInfo& server : servers) {
    if (server.address.to_string() != server.source) names.push_back(server.address.to_string());
    if (server.twin) names.push_back(server.twin->to_string());
  }
  return names;
}

Result<Json> describe_server(const config::Backend& settings, const std::vector<balance::ServerInfo>& servers,
                             const std::string& wanted) {
  const std::vector<std::string> names = names_of(settings, servers);
  if (std::find(names.begin(), names.end(), wanted) == names.end()) {
    return Error{concat("backend ", settings.name, " has no server ", config::quote(wanted), ": ",
                        control::offer_choices(wanted, names))};
  }
  bool drained = true;
  uint64_t in_use = 0;
  for (const balance::ServerInfo& server : servers) {
    const bool is_twin = server.twin && server.twin->to_string() == wanted;
    if (server.source != wanted && server.address.to_string() != wanted && !is_twin) continue;
    drained = drained && server.drained;
    in_use += server.in_use;
  }
  return Json::object({{"drained", drained}, {"in_use", in_use}});
}

Result<Json> handle_server_query(const Json& details, backend::Pools& pools, std::optional<bool> drained) {
  const std::string& name = json::text(details, "backend");
  const std::string& server = json::text(details, "server");
  const auto index = find_backend(pools.config(), name);
  if (!index) return Error{concat("a reload has removed backend ", name)};
  const std::shared_ptr<backend::Pool>& pool = pools.at(*index);
  if (!pool) return Error{concat("there is no shared memory for backend ", name)};
  const Instant now = pools.registry().loop().now();
  if (drained) pool->shared().set_drained(server, *drained, now);
  return describe_server(pools.config().backends[*index], pool->shared().servers(now), server);
}

}  // namespace

Result<Json> answer_query(std::string_view topic, const Json& details, backend::Pools& pools) {
  if (topic == topic::kBackends) return describe_backends(details, pools);
  if (topic == topic::kMetrics) return report_for_top(pools);
  if (topic == topic::kServer) return handle_server_query(details, pools, std::nullopt);
  if (topic == topic::kDrain) return handle_server_query(details, pools, true);
  if (topic == topic::kEnable) return handle_server_query(details, pools, false);
  return Error{concat("this worker knows nothing of ", config::quote(topic))};
}

}  // namespace proxyd::worker
