#include "process/worker/top_report.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/ipc/job_metrics.h"
#include "handlers/metrics/backend_snapshot.h"
#include "handlers/metrics/cache_report.h"
#include "services/telemetry/metrics.h"

namespace proxyd::worker {
namespace {

using namespace std::chrono_literals;
using metrics::BackendSnapshot;
using telemetry::Gauges;
using telemetry::Histogram;

constexpr size_t kMostBackends = 200;
constexpr size_t kMostServersInTrouble = 100;

Json buckets_of(const Histogram& histogram) {
  Json buckets = Json::array();
  for (const telemetry::Metric& bucket : histogram.buckets) buckets.push_back(bucket.value());
  return buckets;
}

Json bounds_in_microseconds() {
  Json bounds = Json::array();
  for (const Duration bound : Histogram::kBounds) bounds.push_back(bound / 1us);
  return bounds;
}

// Counts requests by the first digit of their status.
Json requests_by_class(const telemetry::Counters& counters) {
  std::array<uint64_t, telemetry::Counters::kStatusCount / 100> classes{};
  for (size_t status = 0; status < counters.requests.size(); ++status)
    classes[status / 100] += counters.requests[status].value();
  return Json(classes);
}

Json list_errors(const telemetry::Counters& counters) {
  Json errors = Json::array();
  for (size_t index = 0; index < counters.errors.size(); ++index) {
    if (const uint64_t count = counters.errors[index].value(); count > 0)
      errors.push_back(Json::object({{"name", http::kFaultReasons[index]}, {"count", count}}));
  }
  return errors;
}

Json describe_worker(const telemetry::Totals::Worker& worker) {
  const Gauges& gauges = worker.gauges;
  uint64_t threads = 0;
  uint64_t busy = 0;
  for (const Gauges::Pool& pool : gauges.pools) {
    threads += pool.threads.value();
    busy += pool.busy.value();
  }
  return Json::object({{"name", std::to_string(worker.pid)},
                       {"draining", gauges.draining.value() != 0},
                       {"connections", gauges.active_connections.value() + gauges.idle_connections.value()},
                       {"requests", gauges.requests_finished.value()},
                       {"utilisation_percent", gauges.utilisation_percent.value()},
                       {"lag_us", gauges.worst_lag_us.value()},
                       {"threads", threads},
                       {"busy_threads", busy}});
}

Json describe_backend(const BackendSnapshot::Entry& entry) {
  return Json::object({{"name", entry.settings->name},
                       {"slots", entry.settings->slots.is_on() ? Json(entry.stats.slots) : Json()},
                       {"auto_slots", entry.settings->slots.is_auto},
                       {"in_use", entry.stats.in_use},
                       {"queued", entry.stats.waiting},
                       {"requests", entry.stats.requests},
                       {"retries", entry.stats.retries},
                       {"servers", entry.servers.size()},
                       {"servers_up", std::ranges::count(entry.servers, "up", metrics::state_name)}});
}

// Lists the busiest backends first.
Json list_backends(BackendSnapshot& snapshot) {
  std::ranges::stable_sort(snapshot.backends, std::greater(), [](const BackendSnapshot::Entry& entry) {
    return std::pair(entry.stats.waiting > 0, entry.stats.arrivals_per_second);
  });
  Json backends = Json::array();
  for (size_t index = 0; index < std::min(snapshot.backends.size(), kMostBackends); ++index)
    backends.push_back(describe_backend(snapshot.backends[index]));
  return backends;
}

Json list_servers_in_trouble(const BackendSnapshot& snapshot) {
  Json servers = Json::array();
  for (const BackendSnapshot::Entry& entry : snapshot.backends) {
    for (const balance::ServerInfo& server : entry.servers) {
      const std::string_view state = metrics::state_name(server);
      if (!server.last_error || state == "up" || state == "drained") continue;
      if (servers.size() == kMostServersInTrouble) return servers;
      servers.push_back(Json::object({{"backend", entry.settings->name},
                                      {"address", server.address.to_string()},
                                      {"state", state},
                                      {"last_error", metrics::last_error_of(server)->to_json()}}));
    }
  }
  return servers;
}

Json list_job_queues(const config::Config& config, const ipc::Segment& segment) {
  Json queues = Json::array();
  for (const config::JobQueue& queue : config.jobs) {
    const auto stats = ipc::read_job_metrics(segment, queue.name).value_or(ipc::JobMetrics());
    queues.push_back(Json::object({{"name", queue.name},
                                   {"up", stats.is_up},
                                   {"refusing", ipc::describe(stats.sync_defect)},
                                   {"queued", stats.queued},
                                   {"running", stats.running},
                                   {"dead", stats.dead},
                                   {"oldest_ms", stats.oldest / 1ms},
                                   {"done", stats.done_total}}));
  }
  return queues;
}

}  // namespace

Json report_for_top(backend::Pools& pools) {
  const ipc::LocalWorker& local_worker = pools.registry().local_worker();
  const auto totals = telemetry::Totals::read(local_worker.segment());
  const telemetry::Counters& counters = totals.counters;
  BackendSnapshot snapshot = BackendSnapshot::take(pools);
  Json workers = Json::array();
  uint64_t generation = 0;
  for (const telemetry::Totals::Worker& worker : totals.workers) {
    workers.push_back(describe_worker(worker));
    generation = std::max(generation, worker.gauges.generation.value());
  }
  Json report =
      Json::object({{"clock_us", pools.registry().loop().now().time_since_epoch() / 1us},
                    {"pid", ::getppid()},
                    {"generation", generation},
                    {"requests", requests_by_class(counters)},
                    {"errors", list_errors(counters)},
                    {"bytes_received", counters.bytes_received.value()},
                    {"bytes_sent", counters.bytes_sent.value()},
                    {"bounds_us", bounds_in_microseconds()},
                    {"request_time", buckets_of(counters.request_time)},
                    {"queue_time", buckets_of(counters.queue_time)},
                    {"accepted", counters.connections_accepted.value()},
                    {"active", totals.sum(&Gauges::active_connections)},
                    {"idle", totals.sum(&Gauges::idle_connections)},
                    {"spool_bytes", totals.spool_bytes},
                    {"buffer_bytes", totals.sum(&Gauges::buffer_bytes)},
                    {"lines_dropped", counters.access_lines_dropped.value() + totals.error_lines_dropped},
                    {"workers", std::move(workers)},
                    {"jobs", list_job_queues(pools.config(), local_worker.segment())},
                    {"servers_in_trouble", list_servers_in_trouble(snapshot)},
                    {"backend_count", snapshot.backends.size() + snapshot.omitted},
                    {"backends", list_backends(snapshot)}});
  if (pools.config().cache.is_used)
    report["cache"] = metrics::describe_cache(local_worker.segment(), counters);
  return report;
}

}  // namespace proxyd::worker
