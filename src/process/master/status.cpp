#include "process/master/status.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/version.h"
#include "core/ipc/job_metrics.h"
#include "handlers/metrics/cache_report.h"
#include "handlers/metrics/fleet_report.h"
#include "process/master/certificate_report.h"
#include "process/master/clock.h"

namespace proxyd::master {
namespace {

constexpr Duration kPingTimeout = std::chrono::seconds(1);

Json describe_limits(ipc::WorkerTable& worker_table) {
  return Json::object({{"rate_evictions", worker_table.sum(&ipc::WorkerEntry::rate_evictions)},
                       {"connections_evicted", worker_table.sum(&ipc::WorkerEntry::connections_evicted)},
                       {"spool_bytes", worker_table.sum(&ipc::WorkerEntry::spool_bytes)}});
}

Json describe_worker(const WorkerProcess& worker) {
  const control::notice::Report& report = worker.last_report();
  return Json::object({{"pid", worker.pid()},
                       {"io", control::name_of(worker.startup_info().io)},
                       {"connections", report.connections},
                       {"loop", Json::object({{"lag_us", report.lag_us},
                                              {"utilisation_percent", report.utilisation_percent},
                                              {"slow_callbacks", report.slow_callbacks}})},
                       {"generation", worker.generation()},
                       {"responsive", !worker.is_ping_pending()}});
}

// Returns null unless the runner has been given the stores.
Json describe_runner(const WorkerPtr& runner) {
  if (!runner || runner->generation() == 0) return {};
  return Json::object({{"pid", runner->pid()},
                       {"deliveries", runner->last_report().connections},
                       {"generation", runner->generation()},
                       {"responsive", !runner->is_ping_pending()}});
}

Json describe_manager(const WorkerPtr& manager) {
  if (!manager || manager->generation() == 0) return {};
  return Json::object({{"pid", manager->pid()},
                       {"generation", manager->generation()},
                       {"responsive", !manager->is_ping_pending()}});
}

Json describe_job_queues(const config::Config& config, const ipc::Segment& segment) {
  Json queues = Json::array();
  for (const config::JobQueue& queue : config.jobs) {
    const auto metrics = ipc::read_job_metrics(segment, queue.name).value_or(ipc::JobMetrics());
    const std::string_view refusal = ipc::describe(metrics.sync_defect);
    queues.push_back(Json::object({{"name", queue.name},
                                   {"store", queue.redis ? queue.redis->to_string() : "sqlite"},
                                   {"up", metrics.is_up},
                                   {"refusing", refusal.empty() ? Json() : Json(refusal)},
                                   {"depth", metrics.queued},
                                   {"running", metrics.running},
                                   {"dead", metrics.dead},
                                   {"oldest_age_ms", metrics.oldest / std::chrono::milliseconds(1)},
                                   {"bytes", metrics.bytes},
                                   {"consumers", metrics.consumers}}));
  }
  return queues;
}

Json describe_listeners(const config::Config& config) {
  Json listeners = Json::array();
  for (const config::Listener& listener : config.listeners)
    listeners.push_back(Json::object({{"address", listener.address.to_string()}}));
  return listeners;
}

}  // namespace

StatusReporter::StatusReporter(const MasterContext& context)
    : loop_(context.loop),
      children_(context.children),
      supervisor_(context.supervisor),
      runner_supervisor_(context.runner_supervisor),
      manager_supervisor_(context.manager_supervisor),
      certificates_(context.certificates),
      queries_(context.queries) {}

void StatusReporter::request(control::Server::Reply reply) {
  waiting_.push_back(std::move(reply));
  advance();
}

void StatusReporter::advance() {
  const bool awaits_reports =
      report_timer_.armed() && std::ranges::any_of(children_.all(), &WorkerProcess::is_ping_pending);
  if (backend_query_ && backend_query_->finished() && !awaits_reports) answer();
  // During a migration, the old runner's metrics are in a segment that the master cannot read.
  const bool lacks_job_metrics = children_.is_migrating() && supervisor_.deployment().has_jobs();
  if (!backend_query_ && !waiting_.empty() && !lacks_job_metrics) begin_round();
}

void StatusReporter::begin_round() {
  in_round_ = std::exchange(waiting_, {});
  for (const WorkerPtr& child : children_.all()) child->ping();
  loop_.arm_at(report_timer_, fresh_now() + kPingTimeout);
  backend_query_ = std::make_unique<BackendQuery>(queries_, supervisor_.deployment().config,
                                                  BackendQuery::Purpose::status);
}

void StatusReporter::answer() {
  report_timer_.cancel();
  const Result<Json> status = describe();
  backend_query_.reset();
  for (const auto& reply : std::exchange(in_round_, {})) reply(status);
}

Json StatusReporter::describe() const {
  const auto current = supervisor_.workers();
  Json workers = Json::array();
  for (const WorkerPtr& worker : current) {
    if (worker && worker->generation() != 0) workers.push_back(describe_worker(*worker));
  }
  Json retired = Json::array();
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->is_retired()) retired.push_back(describe_worker(*worker));
  }
  Json retired_runners = Json::array();
  for (const WorkerPtr& runner : runner_supervisor_.retired()) {
    if (runner->generation() != 0) retired_runners.push_back(describe_runner(runner));
  }
  const Deployment& deployment = supervisor_.deployment();
  const bool is_quitting = current.empty();
  Json status =
      Json::object({{"pid", ::getpid()},
                    {"version", version()},
                    {"generation", deployment.generation},
                    {"state", children_.quit_announced() ? "quitting" : "running"},
                    {"workers", std::move(workers)},
                    {"retired", std::move(retired)},
                    {"runner", describe_runner(runner_supervisor_.current())},
                    {"retired_runners", std::move(retired_runners)},
                    {"limits", describe_limits(children_.worker_table())},
                    {"listeners", is_quitting ? Json::array() : describe_listeners(deployment.config)}});
  status["backends"] = backend_query_->describe(deployment.config);
  if (deployment.config.cache.is_used) {
    const ipc::Segment& segment = children_.shared();
    status["cache"] = metrics::describe_cache(segment, telemetry::Totals::read(segment).counters);
  }
  if (const auto& redis = deployment.config.fleet.redis)
    status["fleet"] = metrics::describe_fleet(children_.shared(), *redis);
  status["jobs"] = describe_job_queues(deployment.config, children_.shared());
  status["certificate_manager"] = describe_manager(manager_supervisor_.current());
  status["certificates"] = describe_automatic_names(deployment.config, certificates_.table());
  return status;
}

}  // namespace proxyd::master
