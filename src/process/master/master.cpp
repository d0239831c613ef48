#include "process/master/master.h"

#include <csignal>
#include <functional>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/base/text.h"
#include "core/base/version.h"
#include "core/os/heap.h"
#include "core/os/process.h"
#include "process/master/announce.h"
#include "process/master/certificate_report.h"
#include "process/master/layout_id.h"
#include "process/master/log_reopen.h"
#include "process/master/upgrade.h"
#include "services/telemetry/log.h"
#include "services/telemetry/metrics.h"

namespace proxyd::master {
namespace {

using control::CommandId;
using Reply = control::Server::Reply;
using telemetry::Level;

constexpr Duration kMetricsTimeout = std::chrono::seconds(3);
constexpr Duration kExplainTimeout = std::chrono::seconds(5);
constexpr Duration kPortWaitTimeout = std::chrono::seconds(2);
// A reload that follows at once reuses the pages of the last.
constexpr Duration kReleaseDelay = std::chrono::milliseconds(500);

// Waits for the listeners' ports to become free. Blocking is harmless, since the daemon has nothing else to
// do yet. Any failure is left for the rollout to report.
void await_ports(const config::Config& config, const ListenerSet& activated) {
  for (Stopwatch waited; waited.elapsed() < kPortWaitTimeout;) {
    const auto trial = ListenerSet::open(config.listeners, /*workers=*/1, activated);
    if (trial || trial.error().code != EADDRINUSE) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

Error quitting_error() { return {"the daemon is quitting"}; }

// Config errors start with FILE:LINE:COLUMN, which editors look for at the start of a line.
Error upgrade_error(const std::string& path, const Error& cause) {
  const bool has_lines = cause.message.find('\n') != std::string::npos;
  return {concat("cannot upgrade to ", path, has_lines ? ":\n" : ": ", cause.message)};
}

}  // namespace

Master::Master(io::Loop& loop, control::Endpoint endpoint, int signals, const ipc::Segment& shared,
               ConfigSource source, StartCommand start_command)
    : loop_(loop),
      source_(std::move(source)),
      server_(loop, std::move(endpoint), std::bind_front(&Master::on_command, this)),
      service_manager_(loop),
      children_(loop, changed_, shared),
      watchdog_(loop, children_),
      ticket_rotation_(loop, ipc::TicketKeys::in(shared)),
      supervisor_(loop, children_),
      changes_(loop, changed_, *this),
      reexec_(context_, server_, changes_, ticket_rotation_, std::move(start_command)),
      status_(context_),
      drainer_(loop, children_, supervisor_, queries_),
      shutdown_(loop, children_, runner_supervisor_),
      signal_watcher_(loop.watch(signals, {.readable = true}, [this, signals](io::Readiness /*ready*/) {
        while (const auto number = os::take_signal(signals)) on_signal(*number);
      })) {}

void Master::start(config::Loaded first, std::vector<ActivatedSocket> activated, bool follows_crash) {
  supervisor_.take_activated(std::move(activated));
  if (follows_crash) await_ports(first.config, supervisor_.deployment().listeners);
  changes_.run(Change::start, roll_out(std::move(first)));
}

void Master::resume(HandoverState inherited, Deployment running) {
  const Json& state = inherited.state();
  children_.resume(json::field(state, "children"), inherited.handover);
  supervisor_.resume(std::move(running), json::field(state, "supervisor"), inherited.handover);
  runner_supervisor_.resume(json::field(state, "runner_keeper"));
  manager_supervisor_.resume();
  certificates_.resume(json::field(state, "certificates"), inherited.handover);
  if (inherited.handover.layout() != layout_id())
    ticket_rotation_.restore(json::field(state, "ticket_keys"), inherited.handover);
  apply_log_settings(supervisor_.deployment());
  children_.reap_after_exec();
  if (inherited.failure) {
    changes_.run(Change::upgrade, std::make_unique<FailedProcedure>(*inherited.failure));
  } else {
    changes_.run(Change::upgrade, std::make_unique<Takeover>(context_, reexec_, open_deployment(source_()),
                                                             inherited.rollback()));
  }
  changes_.resume(json::field(state, "agenda"));
  server_.resume_clients(json::field(state, "control"), inherited.handover);
  server_.start();
}

Result<> Master::run() {
  loop_.run();
  if (outcome_) telemetry::log(Level::info, "exiting");
  const Json exit_report = Json::object({{"warnings", shutdown_.losses()}});
  for (const Reply& reply : awaiting_exit_) reply(exit_report);
  return outcome_;
}

std::unique_ptr<Procedure> Master::begin(Change change) {
  if (change == Change::reopen) return std::make_unique<LogReopen>(context_);
  service_manager_.reloading();
  if (change != Change::upgrade) return roll_out(source_());
  server_.mark_under_way(CommandId::upgrade);
  return std::make_unique<Upgrade>(context_, reexec_);
}

void Master::on_finished(Change change, const Result<>& outcome) {
  if (change == Change::start && !outcome) {
    outcome_ = outcome;
    return stop("failed to start");
  }
  const Deployment& live = supervisor_.deployment();
  apply_log_settings(live);
  if (outcome) {
    announce_success(change, supervisor_);
  } else {
    announce_failure(change, outcome.error(), live);
  }
  if (change == Change::start) server_.start();
  if (change == Change::reopen) return;
  // An upgrade applies the file too, but may fail for reasons that have nothing to do with it.
  if (change == Change::reload || outcome)
    telemetry::publish_reload(children_.shared(), static_cast<bool>(outcome));
  loop_.arm_at(release_delay_, fresh_now() + kReleaseDelay);
  const std::string failure = outcome ? "" : concat("; the last change failed: ", outcome.error().message);
  service_manager_.ready(concat("serving generation ", live.generation, failure));
}

Result<Deployment> Master::open_deployment(Result<config::Loaded> loaded) const {
  if (!loaded) return loaded.error();
  return Deployment::open(std::move(*loaded), supervisor_.deployment());
}

std::unique_ptr<Procedure> Master::roll_out(Result<config::Loaded> loaded) {
  auto next = open_deployment(std::move(loaded));
  if (!next) return std::make_unique<FailedProcedure>(next.error());
  // After a failed rollback, this master still has the workers of another build.
  const auto build = children_.needs_migration() ? Rollout::Build::upgraded : Rollout::Build::same;
  return std::make_unique<Rollout>(context_, std::move(*next), build);
}

void Master::on_command(const control::Request& request, Reply reply, control::Server::IsAwaited is_awaited) {
  switch (request.command->id) {
    case CommandId::status: return status_.request(std::move(reply));
    case CommandId::top:
      queries_.ask(control::topic::kMetrics, Json(), kMetricsTimeout, std::move(reply));
      return;
    case CommandId::reload: return request_change(Change::reload, request, std::move(reply));
    case CommandId::upgrade: return request_change(Change::upgrade, request, std::move(reply));
    case CommandId::reopen: return request_change(Change::reopen, request, std::move(reply));
    case CommandId::drain:
      return drainer_.drain(request.operands[0], request.operands[1], std::move(reply),
                            std::move(is_awaited));
    case CommandId::enable:
      return drainer_.enable(request.operands[0], request.operands[1], std::move(reply));
    case CommandId::jobs:
      queries_.ask(control::topic::kJobs, *request.details, kJobsQueryTimeout, std::move(reply));
      return;
    case CommandId::explain:
      queries_.ask(control::topic::kExplain, *request.details, kExplainTimeout, std::move(reply));
      return;
    case CommandId::certificates: return on_certificates_command(*request.details, std::move(reply));
    case CommandId::cache: return purger_.purge(request.details, std::move(reply));
    case CommandId::quit: awaiting_exit_.push_back(std::move(reply)); return quit();
    case CommandId::stop: awaiting_exit_.push_back(std::move(reply)); return stop("told to stop");
  }
}

void Master::on_certificates_command(const Json& details, Reply reply) {
  const config::Config& config = supervisor_.deployment().config;
  const Json& to_renew = json::field(details, "renew");
  if (to_renew.is_null()) return reply(describe_all_certificates(config, certificates_.table()));
  if (quitting_) return reply(quitting_error());
  const Result<std::string> name = find_automatic_name(config, json::text(to_renew));
  if (!name) return reply(name.error());
  queries_.ask(control::topic::kRenew, Json::object({{"name", *name}}), kRenewTimeout, std::move(reply));
}

void Master::on_signal(int number) {
  switch (number) {
    case SIGCHLD: return children_.reap();
    case SIGUSR1: return changes_.request(Change::reopen);
    case SIGHUP:
    case SIGUSR2:
      if (!quitting_) changes_.request(number == SIGHUP ? Change::reload : Change::upgrade);
      return;
    default: return quitting_ ? stop("told to stop") : quit();
  }
}

void Master::on_change() {
  certificates_.advance();
  if (!shutdown_.begun()) supervisor_.reconcile();
  runner_supervisor_.reconcile();
  manager_supervisor_.reconcile();
  folder_reopener_.advance();
  changes_.advance();
  drainer_.advance();
  purger_.advance();
  queries_.advance();
  status_.advance();
  shutdown_.advance();
}

// Loading a config takes many times the memory that the master keeps of it.
void Master::release_memory() { os::release_free_memory(); }

void Master::request_change(Change change, const control::Request& request, Reply reply) {
  if (quitting_ && change != Change::reopen) return reply(quitting_error());
  ChangeQueue::Done done = [this, change, reply = std::move(reply)](const Result<>& outcome) {
    if (outcome) return reply(describe_success(change));
    reply(change == Change::upgrade ? upgrade_error(reexec_.start_command().path, outcome.error())
                                    : outcome.error());
  };
  if (request.under_way) return changes_.join(std::move(done));
  changes_.request(change, std::move(done));
}

Json Master::describe_success(Change change) const {
  if (change == Change::reopen) return Json::object();
  const Deployment& live = supervisor_.deployment();
  return Json::object({{"version", version()}, {"generation", live.generation}, {"warnings", live.warnings}});
}

void Master::quit() {
  if (quitting_) return;
  begin_quitting();
  const Duration delay = supervisor_.deployment().config.shutdown_delay;
  if (delay == Duration::zero()) return begin_draining();
  telemetry::log(Level::info, "quitting after shutdown_delay; `ready` routes say 503");
  loop_.arm_at(shutdown_delay_, fresh_now() + delay);
}

void Master::begin_draining() {
  telemetry::log(Level::info, "quitting once the requests in progress have finished");
  supervisor_.stop_supervising();
  manager_supervisor_.stop();
  shutdown_.drain(supervisor_.deployment().config.shutdown_timeout);
}

void Master::stop(std::string_view cause) {
  if (outcome_) telemetry::log(Level::info, "stopping at once");
  begin_quitting();
  shutdown_delay_.cancel();
  supervisor_.stop_supervising();
  manager_supervisor_.stop();
  shutdown_.stop(cause);
}

void Master::begin_quitting() {
  if (std::exchange(quitting_, true)) return;
  service_manager_.stopping();
  changes_.abandon(quitting_error());
  children_.announce_quit();
  loop_.defer(changed_);
}

}  // namespace proxyd::master
