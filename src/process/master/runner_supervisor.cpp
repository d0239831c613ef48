#include "process/master/runner_supervisor.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "process/master/clock.h"
#include "process/master/files.h"
#include "process/master/respawn.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;
using telemetry::Level;

// The limit is long because closing a store waits for the disk. The watchdog kills a hung loop sooner.
constexpr std::chrono::seconds kClosingLimit{60};
constexpr size_t kMostRetired = 64;

}  // namespace

void RunnerSupervisor::adopt(WorkerPtr new_runner) {
  if (new_runner) {
    if (current_) current_->drain({});
    if (successor_) std::exchange(successor_, nullptr)->discard();
    current_ = std::move(new_runner);
  }
  back_off_.skip();
  reconcile();
}

void RunnerSupervisor::reconcile() {
  reconcile_timer_.cancel();
  if (stopped_) return;
  drop_if_failed(successor_, supervisor_.generation(), back_off_);
  drop_if_failed(current_, supervisor_.generation(), back_off_);
  if (!current_) current_ = std::move(successor_);
  if (!current_ && is_needed()) start_process(current_);
  if (current_) {
    replace_if_resigned();
    bring_up_to_date();
    stop_if_done();
  }
  limit_retired();
}

void RunnerSupervisor::stop_supervising() {
  stopped_ = true;
  reconcile_timer_.cancel();
}

std::vector<WorkerPtr> RunnerSupervisor::retired() const {
  std::vector<WorkerPtr> retired = children_.runners();
  std::erase_if(retired, [](const WorkerPtr& runner) { return !runner->is_retired(); });
  return retired;
}

bool RunnerSupervisor::settled() const {
  return current_ ? current_->is_serving(supervisor_.generation()) : !deployment().has_jobs();
}

// A retired runner stores the outcomes of its deliveries through the current runner.
bool RunnerSupervisor::is_needed() const {
  const auto is_draining = [](const WorkerPtr& runner) { return runner->phase() == Phase::draining; };
  if (std::any_of(children_.runners().begin(), children_.runners().end(), is_draining)) return true;
  return deployment().has_jobs() && (!winding_down_ || !children_.workers().empty());
}

// A runner that was killed holds its files until it has been reaped.
bool RunnerSupervisor::are_stores_free() const {
  return std::all_of(children_.runners().begin(), children_.runners().end(), [](const WorkerPtr& runner) {
    return runner->generation() == 0 || runner->phase() == Phase::draining;
  });
}

void RunnerSupervisor::start_process(WorkerPtr& process) {
  if (children_.is_migrating()) return;
  if (!try_to_start(process, children_, deployment().worker_settings.launch(control::Role::runner),
                    back_off_))
    wake_by(back_off_.next_start());
}

// A SIGTERM to the whole process group makes the runner resign too, but a quitting daemon needs no new one.
void RunnerSupervisor::replace_if_resigned() {
  const auto resignation = current_->resignation();
  if (!resignation || children_.quit_announced()) return;
  if (!successor_) start_process(successor_);
  if (!successor_) return;
  if (successor_->offered() < supervisor_.generation()) successor_->prepare(deployment());
  // Do not switch while a rollout depends on the current runner.
  if (successor_->phase() != Phase::prepared || !current_->is_serving(supervisor_.generation())) return;
  telemetry::log(Level::info, concat(current_->name(), ' ', resignation->reason, ", and is being replaced"));
  std::exchange(current_, std::move(successor_))->drain({});
  back_off_.note_success();
}

// A runner that was offered a later generation is left to the rollout, until that generation is adopted.
void RunnerSupervisor::bring_up_to_date() {
  if (current_->offered() < supervisor_.generation()) return current_->prepare(deployment());
  if (current_->offered() > supervisor_.generation() || current_->phase() != Phase::prepared) return;
  if (current_->generation() == 0 && !are_stores_free()) return current_->appoint();
  // The owner changes only at this point, since a runner of another user needed the folder until here.
  if (auto given = chown_jobs_dir(deployment().jobs_dir, deployment().worker_settings.user); !given)
    telemetry::log(Level::error, concat("state_dir: ", given.error().message));
  current_->commit();
}

void RunnerSupervisor::stop_if_done() {
  if (!current_->is_serving(supervisor_.generation())) return;
  if (deployment().has_jobs() && !children_.quit_announced()) current_->clear_idle();
  if (!current_->is_idle() || is_needed()) return;
  if (successor_) std::exchange(successor_, nullptr)->discard();
  std::exchange(current_, nullptr)->stop();
}

void RunnerSupervisor::limit_retired() {
  const std::vector<WorkerPtr> runners = retired();
  for (size_t index = 0; index < runners.size(); ++index) {
    WorkerProcess& runner = *runners[index];
    const bool is_surplus = runners.size() - index > kMostRetired;
    const Instant deadline = runner.retired_at() + deployment().config.drain_timeout;
    if (runner.phase() == Phase::leaving) {
      limit_closing(runner);
    } else if (!is_surplus && fresh_now() < deadline) {
      wake_by(deadline);
    } else {
      telemetry::log(Level::warn,
                     concat("cutting the deliveries of retired ", runner.name(),
                            is_surplus ? ": too many are draining" : ": drain_timeout has passed"));
      runner.stop();
      limit_closing(runner);
    }
  }
}

void RunnerSupervisor::limit_closing(WorkerProcess& runner) {
  if (runner.time_leaving() < kClosingLimit) return wake_by(fresh_now() + Stopwatch::kReadingInterval);
  runner.kill(concat("did not close its stores within ", kClosingLimit.count(), " s"));
}

void RunnerSupervisor::wake_by(Instant deadline) {
  if (!reconcile_timer_.armed() || deadline < reconcile_timer_.deadline())
    loop_.arm_at(reconcile_timer_, deadline);
}

// Other releases read and write the saved fields. See services/control/handover.h for what may change.
Json RunnerSupervisor::save() const {
  return Json::object({{"current", current_ ? Json(current_->pid()) : Json()}});
}

void RunnerSupervisor::resume(const Json& saved) {
  current_ = children_.find(static_cast<pid_t>(json::count(saved, "current")));
  for (const WorkerPtr& runner : children_.runners()) {
    if (runner != current_ && !runner->is_retired()) runner->drain({});
  }
}

}  // namespace proxyd::master
