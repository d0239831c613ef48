#include "process/master/rollout.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;

constexpr std::chrono::seconds kStageLimit{30};
constexpr std::string_view kManagerNotReady = "the certificate manager was not ready";
// New workers idle first, so that a build that crashes by itself does so before it holds any connection.
constexpr Duration kIdleTrial = std::chrono::milliseconds(300);
constexpr Duration kServingTrial = std::chrono::seconds(1);

// If no worker is serving the current config, there is no worker on which to try the next one.
bool can_be_done_in_place(const WorkerSupervisor& supervisor, const Deployment& next) {
  const auto workers = supervisor.workers();
  return next.worker_settings == supervisor.deployment().worker_settings &&
         std::any_of(workers.begin(), workers.end(),
                     [](const WorkerPtr& worker) { return worker && worker->generation() != 0; });
}

}  // namespace

Error failure_of(const WorkerProcess& worker) {
  const std::string_view noun = noun_for(worker.role());
  if (worker.phase() == Phase::gone) return {concat("a new ", noun, ' ', worker.failure())};
  return {concat("a ", noun, worker.generation() == 0 ? " cannot start: " : " cannot use the config: ",
                 worker.failure())};
}

Rollout::Rollout(const MasterContext& context, Deployment next, Build build)
    : children_(context.children),
      supervisor_(context.supervisor),
      runner_supervisor_(context.runner_supervisor),
      manager_supervisor_(context.manager_supervisor),
      certificates_(context.certificates),
      runner_rollout_(context, control::Role::runner, next, build == Build::same),
      manager_rollout_(context, control::Role::manager, next, build == Build::same),
      build_(build),
      in_place_(build == Build::same && can_be_done_in_place(supervisor_, next)),
      stage_time_(context.loop, context.changed),
      deadline_(context.loop, context.changed) {
  if (build == Build::upgraded && children_.needs_migration()) migration_.emplace(context);
  manager_supervisor_.give_folder_if_unused(next);
  next_ = std::move(next);
  deadline_.start(kStageLimit);
}

Rollout::~Rollout() {
  if (next_ && stage_ >= Stage::leading) supervisor_.supersede(next_->generation);
  next_.reset();  // close first, so that a worker that drains a new socket's queue is the last to hold it
  for (const WorkerPtr& worker : asked_) {
    if (in_place_) {
      worker->roll_back();
    } else {
      supervisor_.retire(*worker);
    }
  }
}

std::optional<Result<>> Rollout::advance() {
  std::optional<Result<>> outcome = take_next_steps();
  if (outcome && !*outcome && next_) return next_->redactor.redact(outcome->error());
  return outcome;
}

std::optional<Result<>> Rollout::take_next_steps() {
  if (next_) {
    const auto runner_ready = runner_rollout_.prepare(*next_);
    if (!runner_ready) return runner_ready.error();
    // A manager sends the stored certificates as it prepares, and no worker may serve before it has them.
    const auto manager_ready = manager_rollout_.prepare(*next_);
    if (!manager_ready) return manager_ready.error();
    certificates_.advance();
    if (!*manager_ready && build_ == Build::upgraded) return fail_if_late(kManagerNotReady);
    const auto ready = in_place_               ? prepare_in_place(*next_)
                       : build_ == Build::same ? prepare_new_workers(*next_)
                                               : try_new_workers(*next_);
    if (!ready) return ready.error();
    if (!*ready) return fail_if_late("the workers were not ready");
    if (!*runner_ready) return fail_if_late("the job runner was not ready");
    if (!*manager_ready) return fail_if_late(kManagerNotReady);
    if (auto activated = next_->listeners.activate(); !activated) return activated;
    supervisor_.adopt(std::move(*next_), in_place_ ? std::vector<WorkerPtr>() : asked_);
    runner_supervisor_.adopt(runner_rollout_.finish());
    manager_supervisor_.adopt(manager_rollout_.finish());
    if (migration_) migration_->finish();
    migration_.reset();
    next_.reset();
    asked_.clear();
    deadline_.start(kStageLimit);
  }
  if (!supervisor_.settled())
    return fail_if_late("the config was adopted, but not every worker was serving it");
  if (!runner_supervisor_.settled())
    return fail_if_late("the config was adopted, but no job runner was serving it");
  if (!manager_supervisor_.settled())
    return fail_if_late("the config was adopted, but no certificate manager was serving it");
  return Result<>();
}

Result<bool> Rollout::prepare_new_workers(const Deployment& next) {
  for (auto position = static_cast<uint32_t>(asked_.size()); position < next.worker_settings.workers;
       ++position) {
    const auto worker = children_.start_worker(next.worker_settings.launch());
    if (!worker) return worker.error();
    asked_.emplace_back(*worker)->prepare(next, position);
  }
  return have_new_workers_reached(Phase::prepared);
}

Result<bool> Rollout::try_new_workers(Deployment& next) {
  if (stage_ == Stage::leading && asked_.front()->phase() == Phase::steady) {
    for (const WorkerPtr& worker : asked_) {
      if (worker->phase() == Phase::prepared) worker->commit();
    }
    stage_ = Stage::committing;
  }
  auto reached =
      stage_ < Stage::leading ? prepare_new_workers(next) : have_new_workers_reached(Phase::steady);
  if (!reached || !*reached) return reached;
  if (stage_time_.running()) return false;
  switch (stage_) {
    case Stage::preparing: enter(Stage::idling, kIdleTrial); break;
    case Stage::idling: return commit_leader(next);
    case Stage::leading: break;
    case Stage::committing: enter(Stage::serving, kServingTrial); break;
    case Stage::serving:
      for (const WorkerPtr& worker : asked_) worker->ping();  // a hung worker would otherwise pass
      stage_ = Stage::reporting;
      break;
    case Stage::reporting:
      return std::none_of(asked_.begin(), asked_.end(), std::mem_fn(&WorkerProcess::is_ping_pending));
  }
  return false;
}

// One worker commits first, so that a new segment has the servers' states before any other worker takes a
// request.
Result<bool> Rollout::commit_leader(Deployment& next) {
  if (auto ready = migration_ ? migration_->is_ready() : Result<bool>(true); !ready || !*ready) return ready;
  if (auto activated = next.listeners.activate(); !activated) return activated.error();
  asked_.front()->commit({json::share(migration_ ? migration_->server_states() : Json())});
  stage_ = Stage::leading;
  return false;
}

Result<bool> Rollout::have_new_workers_reached(Phase phase) const {
  bool reached = true;
  for (const WorkerPtr& worker : asked_) {
    if (worker->phase() == Phase::refused || worker->phase() == Phase::gone) return failure_of(*worker);
    reached = reached && worker->phase() == phase;
  }
  return reached;
}

void Rollout::enter(Stage stage, Duration at_least) {
  stage_ = stage;
  stage_time_.start(at_least);
}

// If a worker dies meanwhile, its replacement is asked to prepare too.
Result<bool> Rollout::prepare_in_place(const Deployment& next) {
  const auto workers = supervisor_.workers();
  size_t present = 0;
  size_t prepared = 0;
  for (uint32_t position = 0; position < workers.size(); ++position) {
    const WorkerPtr& worker = workers[position];
    if (!worker) continue;
    ++present;
    if (worker->is_serving(supervisor_.generation())) asked_.emplace_back(worker)->prepare(next, position);
    if (worker->offered() != next.generation) continue;
    if (worker->phase() == Phase::refused) return failure_of(*worker);
    if (worker->phase() == Phase::prepared) ++prepared;
  }
  // If the replacements die too, the config is the likely cause.
  if (asked_.size() > 2 * workers.size()) return Error{"workers keep dying while they prepare the config"};
  return prepared > 0 && prepared == present;
}

std::optional<Result<>> Rollout::fail_if_late(std::string_view what) const {
  if (deadline_.running()) return std::nullopt;
  return Error{concat(what, " within ", kStageLimit.count(), " s")};
}

}  // namespace proxyd::master
