#include "process/master/status.h"

#include <algorithm>

#include "core/base/version.h"
#include "core/ipc/job_figures.h"
#include "process/master/clock.h"

namespace proxyd::master {
namespace {

using control::Json;

constexpr Duration kPatienceForStatus = std::chrono::seconds(1);

Json describe_limits(ipc::Roster& roster) {
  return Json::object({{"rate_evictions", roster.sum(&ipc::Seat::rate_evictions)},
                       {"connections_evicted", roster.sum(&ipc::Seat::connections_evicted)},
                       {"spool_bytes", roster.sum(&ipc::Seat::spool_bytes)}});
}

Json describe_worker(const WorkerProcess& worker) {
  const control::notice::Report& report = worker.last_report();
  return Json::object({{"pid", worker.pid()},
                       {"io", control::name_of(worker.footing().io)},
                       {"connections", report.connections},
                       {"loop", Json::object({{"lag_us", report.lag_us},
                                              {"utilisation_percent", report.utilisation_percent},
                                              {"slow_callbacks", report.slow_callbacks}})},
                       {"generation", worker.generation()},
                       {"responsive", !worker.owes_report()}});
}

// Null unless it has been given the stores.
Json describe_runner(const WorkerPtr& runner) {
  if (!runner || runner->generation() == 0) return {};
  return Json::object({{"pid", runner->pid()},
                       {"deliveries", runner->last_report().connections},
                       {"generation", runner->generation()},
                       {"responsive", !runner->owes_report()}});
}

Json describe_job_queues(const config::Config& config, const ipc::Segment& segment) {
  Json queues = Json::array();
  for (const config::JobQueue& queue : config.jobs) {
    const auto figures = ipc::read_job_figures(segment, queue.name).value_or(ipc::JobFigures());
    const std::string_view refusal = ipc::describe(figures.sync_defect);
    queues.push(Json::object({{"name", queue.name},
                              {"store", queue.redis ? queue.redis->to_string() : "sqlite"},
                              {"up", figures.is_up},
                              {"refusing", refusal.empty() ? Json() : Json(refusal)},
                              {"depth", figures.queued},
                              {"running", figures.running},
                              {"dead", figures.dead},
                              {"oldest_age_ms", figures.oldest / std::chrono::milliseconds(1)},
                              {"bytes", figures.bytes},
                              {"consumers", figures.consumers}}));
  }
  return queues;
}

Json describe_listeners(const config::Config& config) {
  Json listeners = Json::array();
  for (const config::Listener& listener : config.listeners)
    listeners.push(Json::object({{"address", listener.address.to_string()}}));
  return listeners;
}

}  // namespace

void StatusReporter::request(control::Server::Reply reply) {
  waiting_.push_back(std::move(reply));
  advance();
}

void StatusReporter::advance() {
  const auto owes = [](const WorkerPtr& worker) { return worker->owes_report(); };
  const bool awaits_reports = patience_.armed() && (std::ranges::any_of(children_.workers(), owes) ||
                                                    std::ranges::any_of(children_.runners(), owes));
  if (survey_ && survey_->finished() && !awaits_reports) answer();
  // The old runner's figures are in a segment that the master cannot read.
  const bool lacks_job_figures = children_.is_migrating() && supervisor_.generation().has_jobs();
  if (!survey_ && !waiting_.empty() && !lacks_job_figures) begin_round();
}

void StatusReporter::begin_round() {
  in_round_ = std::exchange(waiting_, {});
  for (const WorkerPtr& worker : children_.workers()) worker->ping();
  for (const WorkerPtr& runner : children_.runners()) runner->ping();
  loop_.arm_at(patience_, fresh_now() + kPatienceForStatus);
  survey_ = std::make_unique<BackendSurvey>(relay_, supervisor_.generation().config,
                                            BackendSurvey::Purpose::status);
}

void StatusReporter::answer() {
  patience_.cancel();
  const Result<Json> status = describe();
  survey_.reset();
  for (const auto& reply : std::exchange(in_round_, {})) reply(status);
}

Json StatusReporter::describe() const {
  const auto crew = supervisor_.crew();
  Json workers = Json::array();
  for (const WorkerPtr& worker : crew) {
    if (worker && worker->generation() != 0) workers.push(describe_worker(*worker));
  }
  Json retired = Json::array();
  for (const WorkerPtr& worker : children_.workers()) {
    if (worker->is_retired()) retired.push(describe_worker(*worker));
  }
  Json retired_runners = Json::array();
  for (const WorkerPtr& runner : runner_keeper_.retired()) {
    if (runner->generation() != 0) retired_runners.push(describe_runner(runner));
  }
  const Generation& generation = supervisor_.generation();
  const bool disbanded = crew.empty();
  Json status =
      Json::object({{"pid", ::getpid()},
                    {"version", version()},
                    {"generation", generation.number},
                    {"state", children_.quit_announced() ? "quitting" : "running"},
                    {"workers", std::move(workers)},
                    {"retired", std::move(retired)},
                    {"runner", describe_runner(runner_keeper_.current())},
                    {"retired_runners", std::move(retired_runners)},
                    {"limits", describe_limits(children_.roster())},
                    {"listeners", disbanded ? Json::array() : describe_listeners(generation.config)}});
  status.add("backends", survey_->describe(generation.config));
  status.add("jobs", describe_job_queues(generation.config, children_.shared()));
  return status;
}

}  // namespace proxyd::master
