#include "handlers/metrics/metrics_page.h"

#include <map>

#include "core/base/text.h"
#include "core/base/version.h"
#include "core/ipc/job_metrics.h"
#include "handlers/metrics/backend_snapshot.h"
#include "handlers/metrics/cache_report.h"
#include "handlers/metrics/certificate_page.h"
#include "handlers/metrics/fleet_report.h"
#include "handlers/metrics/series_page.h"
#include "services/telemetry/exposition.h"

namespace proxyd::metrics {
namespace {

using telemetry::Counters;
using telemetry::Exposition;
using telemetry::Gauges;
using telemetry::Totals;

void add_daemon(Exposition& page, const Totals& totals, uint64_t generation) {
  page.gauge("build_info", "The version of the worker that answered.").add(1, {{"version", version()}});
  page.gauge("config_generation", "The number of the configuration in use.").add(generation);
  page.counter("config_reload_failures_total", "Reloads that failed.").add(totals.reload_failures);
  page.gauge("config_last_reload_successful", "0 from a failed reload until a config is next applied.")
      .add(totals.last_reload_failed ? 0 : 1);
  const uint64_t draining = totals.sum(&Gauges::draining);
  page.gauge("workers", "Worker processes.")
      .add(totals.workers.size() - draining, {{"state", "serving"}})
      .add(draining, {{"state", "draining"}});
  page.histogram("loop_lag_seconds", "How long each turn of an event loop took.", totals.counters.loop_lag,
                 io::LagHistogram::kBounds.size());
  page.counter("loop_busy_seconds_total", "Time that event loops spent working.")
      .add_seconds(totals.counters.loop_lag.sum_us.value());
  page.counter("log_lines_dropped_total", "Lines lost because a log was blocked or could not be written.")
      .add(totals.counters.access_lines_dropped.value(), {{"log", "access"}})
      .add(totals.error_lines_dropped, {{"log", "error"}});
}

void add_requests(Exposition& page, const Counters& counters) {
  page.counter("requests_total", "Requests that have ended, by status code.");
  for (size_t status = 0; status < counters.requests.size(); ++status) {
    const uint64_t count = counters.requests[status].value();
    // Common codes are listed even at zero, because Prometheus's rate() misses a new series' first increment.
    const bool is_usual = status == 200 || status == 500 || (status >= 502 && status <= 504);
    if (count > 0 || is_usual) page.add(count, {{"code", Digits(status).view()}});
  }
  page.counter("errors_total", "Connections and requests that proxyd refused or failed.");
  for (size_t index = 0; index < counters.errors.size(); ++index)
    page.add(counters.errors[index].value(), {{"reason", http::kFaultReasons[index]}});
  page.counter("request_body_bytes_total", "Body bytes from clients.").add(counters.bytes_received.value());
  page.counter("response_body_bytes_total", "Body bytes to clients.").add(counters.bytes_sent.value());
  page.histogram("request_duration_seconds", "From a request's first byte to its response's last.",
                 counters.request_time);
  page.histogram("backend_duration_seconds", "Time that a request spent at servers.", counters.backend_time);
  page.histogram("queue_wait_seconds", "Time that a request waited for a slot.", counters.queue_time);
}

void add_clients(Exposition& page, const Totals& totals) {
  page.gauge("connections", "Open client connections.")
      .add(totals.sum(&Gauges::active_connections), {{"state", "active"}})
      .add(totals.sum(&Gauges::idle_connections), {{"state", "idle"}});
  page.counter("connections_accepted_total", "Client connections accepted, including those then refused.")
      .add(totals.counters.connections_accepted.value());
  page.counter("connections_evicted_total", "Connections closed to make room for others.")
      .add(totals.connections_evicted);
  page.counter("rate_limit_evictions_total", "Addresses whose rate was forgotten to make room for others.")
      .add(totals.rate_evictions);
  page.gauge("spool_bytes", "Bytes of bodies in spool files.").add(totals.spool_bytes);
  page.gauge("buffer_bytes", "Memory in buffers that are in use.").add(totals.sum(&Gauges::buffer_bytes));
}

void add_thread_pools(Exposition& page, const Totals& totals) {
  const auto add = [&](std::string_view name, std::string_view help, telemetry::Metric Gauges::Pool::*gauge) {
    page.gauge(name, help);
    for (size_t pool = 0; pool < telemetry::kPoolNames.size(); ++pool)
      page.add(totals.sum(pool, gauge), {{"pool", telemetry::kPoolNames[pool]}});
  };
  add("thread_pool_threads", "Threads that exist.", &Gauges::Pool::threads);
  add("thread_pool_busy_threads", "Threads that are running a task.", &Gauges::Pool::busy);
  add("thread_pool_queued_tasks", "Tasks that wait for a thread.", &Gauges::Pool::queued);
}

void add_backends(Exposition& page, const BackendSnapshot& snapshot) {
  const auto add_each = [&](uint64_t balance::BackendStats::*member) {
    for (const BackendSnapshot::Entry& entry : snapshot.backends)
      page.add(entry.stats.*member, {{"backend", entry.settings->name}});
  };
  page.gauge("backends_omitted", "Backends in use that this page has no room for.").add(snapshot.omitted);
  page.counter("backend_requests_total", "Requests for a backend, including those refused.");
  add_each(&balance::BackendStats::requests);
  page.counter("backend_retries_total", "Attempts that followed a failed one.");
  add_each(&balance::BackendStats::retries);
  page.gauge("backend_active_requests", "Requests at a backend's servers: the slots in use.");
  add_each(&balance::BackendStats::in_use);
  page.gauge("backend_queued_requests", "Requests that wait for a slot.");
  add_each(&balance::BackendStats::waiting);
  page.gauge("backend_slots", "Slots of the servers in service, where slots are set.");
  for (const BackendSnapshot::Entry& entry : snapshot.backends) {
    if (entry.settings->slots.is_on()) page.add(entry.stats.slots, {{"backend", entry.settings->name}});
  }
}

void add_servers(Exposition& page, const BackendSnapshot& snapshot) {
  page.gauge("backend_servers", "A backend's servers, by state.");
  for (const BackendSnapshot::Entry& entry : snapshot.backends) {
    for (const std::string_view state : kServerStates) {
      page.add(std::ranges::count(entry.servers, state, state_name),
               {{"backend", entry.settings->name}, {"state", state}});
    }
  }
  page.gauge("backend_server_up", "Whether a server is in service, and not failing.");
  for (const BackendSnapshot::Entry& entry : snapshot.backends) {
    std::map<std::string, bool> is_up;  // two host names may resolve to one address
    for (const balance::ServerInfo& server : entry.servers)
      is_up[server.address.to_string()] |= state_name(server) == "up";
    for (const auto& [address, up] : is_up)
      page.add(up ? 1 : 0, {{"backend", entry.settings->name}, {"server", address}});
  }
  page.gauge("backend_server_capacity",
             "The requests that a server can work on at once, as `slots: auto` has found.");
  for (const BackendSnapshot::Entry& entry : snapshot.backends) {
    for (const balance::ServerInfo& server : entry.servers) {
      if (server.capacity)
        page.add(*server.capacity,
                 {{"backend", entry.settings->name}, {"server", server.address.to_string()}});
    }
  }
  page.gauge("backend_server_error_age_seconds", "Time since the last error of a server that is not up.");
  for (const BackendSnapshot::Entry& entry : snapshot.backends) {
    for (const balance::ServerInfo& server : entry.servers) {
      if (!server.last_error || state_name(server) == "up") continue;
      page.add_seconds(server.last_error->age / std::chrono::microseconds(1),
                       {{"backend", entry.settings->name},
                        {"server", server.address.to_string()},
                        {"error", server.last_error->type}});
    }
  }
}

void add_jobs(Exposition& page, const config::Config& config, const ipc::Segment& segment) {
  using ipc::JobMetrics;
  if (config.jobs.empty()) return;
  std::map<std::string_view, JobMetrics> queues;
  for (const config::JobQueue& queue : config.jobs)
    queues[queue.name] = ipc::read_job_metrics(segment, queue.name).value_or(JobMetrics());
  const auto add_each = [&](auto JobMetrics::*member) {
    for (const auto& [name, stats] : queues) page.add(stats.*member, {{"queue", name}});
  };
  page.gauge("job_store_up", "Whether a queue's store answers. If not, its gauges are stale.");
  add_each(&JobMetrics::is_up);
  page.gauge("job_store_refusing", "Whether a queue's store refuses new jobs, since it would not sync them.");
  for (const auto& [name, stats] : queues)
    page.add(stats.sync_defect != ipc::SyncDefect::none, {{"queue", name}});
  page.gauge("jobs_queued", "Jobs that wait for an attempt.");
  add_each(&JobMetrics::queued);
  page.gauge("jobs_running", "Jobs that are leased to a consumer.");
  add_each(&JobMetrics::running);
  page.gauge("jobs_dead", "Jobs that have failed for good, until they are retried or purged.");
  add_each(&JobMetrics::dead);
  page.gauge("job_oldest_age_seconds", "Time since the oldest queued job was received.");
  for (const auto& [name, stats] : queues)
    page.add_seconds(stats.oldest / std::chrono::microseconds(1), {{"queue", name}});
  page.gauge("job_store_bytes", "Bytes that count towards max_store.");
  add_each(&JobMetrics::bytes);
  page.gauge("job_consumers", "Deliveries that this daemon has in progress.");
  add_each(&JobMetrics::consumers);
  page.counter("jobs_accepted_total", "Jobs that this daemon has stored.");
  add_each(&JobMetrics::accepted_total);
  page.counter("jobs_done_total", "Deliveries that a backend acknowledged.");
  add_each(&JobMetrics::done_total);
  page.counter("jobs_retried_total", "Deliveries that failed, and left the job queued.");
  add_each(&JobMetrics::retried_total);
  page.counter("jobs_died_total", "Deliveries that failed, and left the job dead.");
  add_each(&JobMetrics::dead_total);
}

}  // namespace

std::string render_metrics(request::WorkerContext& worker, backend::Pools& pools,
                           const CertificateExpiry& certificates) {
  worker.sampler.sample();
  const Totals totals = Totals::read(worker.local_worker.segment());
  const BackendSnapshot snapshot = BackendSnapshot::take(pools);
  Exposition page;
  add_daemon(page, totals, worker.metrics.gauges.generation.value());
  add_requests(page, totals.counters);
  add_clients(page, totals);
  add_thread_pools(page, totals);
  add_backends(page, snapshot);
  add_servers(page, snapshot);
  add_series(page, pools.config().extensions.get<telemetry::ConfigSeries>());
  add_certificates(page, certificates, pools.config().automatic_names, worker.certificates.table(),
                   certificates::time_of(worker.loop.wall_time()));
  if (pools.config().cache.is_used) add_cache(page, worker.local_worker.segment(), totals.counters);
  if (pools.config().fleet.redis) add_fleet(page, worker.local_worker.segment());
  add_jobs(page, pools.config(), worker.local_worker.segment());
  return page.take();
}

}  // namespace proxyd::metrics
