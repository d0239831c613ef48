#include "process/master/runner_keeper.h"

#include <algorithm>

#include "core/base/text.h"
#include "process/master/clock.h"
#include "process/master/files.h"
#include "process/master/place.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;
using telemetry::Level;

// Long, since closing a store waits for the disk. The watchdog is quicker with a loop that has hung.
constexpr std::chrono::seconds kClosingLimit{60};
constexpr size_t kMostRetired = 64;

}  // namespace

void RunnerKeeper::adopt(WorkerPtr newcomer) {
  if (newcomer) {
    if (current_) current_->drain({});
    if (successor_) std::exchange(successor_, nullptr)->dismiss();
    current_ = std::move(newcomer);
  }
  back_off_.skip();
  reconcile();
}

void RunnerKeeper::reconcile() {
  next_duty_.cancel();
  if (disbanded_) return;
  drop_if_failed(successor_, generation().number, back_off_);
  drop_if_failed(current_, generation().number, back_off_);
  if (!current_) current_ = std::move(successor_);
  if (!current_ && is_needed()) fill(current_);
  if (current_) {
    replace_if_resigned();
    bring_up_to_date();
    stop_if_done();
  }
  limit_retired();
}

void RunnerKeeper::disband() {
  disbanded_ = true;
  next_duty_.cancel();
}

std::vector<WorkerPtr> RunnerKeeper::retired() const {
  std::vector<WorkerPtr> retired = children_.runners();
  std::erase_if(retired, [](const WorkerPtr& runner) { return !runner->is_retired(); });
  return retired;
}

bool RunnerKeeper::settled() const {
  return current_ ? current_->is_serving(generation().number) : !generation().has_jobs();
}

// A retired runner settles its deliveries through the current one.
bool RunnerKeeper::is_needed() const {
  const auto is_draining = [](const WorkerPtr& runner) { return runner->phase() == Phase::draining; };
  if (std::any_of(children_.runners().begin(), children_.runners().end(), is_draining)) return true;
  return generation().has_jobs() && (!winding_down_ || !children_.workers().empty());
}

// One that was killed holds its files until it has been reaped.
bool RunnerKeeper::are_stores_free() const {
  return std::all_of(children_.runners().begin(), children_.runners().end(), [](const WorkerPtr& runner) {
    return runner->generation() == 0 || runner->phase() == Phase::draining;
  });
}

void RunnerKeeper::fill(WorkerPtr& place) {
  if (children_.is_migrating()) return;
  if (!try_to_fill(place, children_, generation().shape.launch(control::Role::runner), back_off_))
    wake_by(back_off_.next_start());
}

// A signal to the whole process group reaches the runner too, and is no reason for another.
void RunnerKeeper::replace_if_resigned() {
  const auto resignation = current_->resignation();
  if (!resignation || children_.quit_announced()) return;
  if (!successor_) fill(successor_);
  if (!successor_) return;
  if (successor_->offered() < generation().number) successor_->prepare(generation());
  // Not while a rollout is counting on the present one.
  if (successor_->phase() != Phase::prepared || !current_->is_serving(generation().number)) return;
  telemetry::log(Level::info, concat(current_->name(), ' ', resignation->reason, ", and is being replaced"));
  std::exchange(current_, std::move(successor_))->drain({});
  back_off_.note_success();
}

// An offer of a later generation is a rollout's business, until it is adopted.
void RunnerKeeper::bring_up_to_date() {
  if (current_->offered() < generation().number) return current_->prepare(generation());
  if (current_->offered() > generation().number || current_->phase() != Phase::prepared) return;
  if (current_->generation() == 0 && !are_stores_free()) return current_->appoint();
  // Only now, since a runner of another user needed the folder until this moment.
  if (auto given = give_jobs_dir(generation().jobs_dir, generation().shape.user); !given)
    telemetry::log(Level::error, concat("state_dir: ", given.error().message));
  current_->commit();
}

void RunnerKeeper::stop_if_done() {
  if (!current_->is_serving(generation().number)) return;
  if (generation().has_jobs() && !children_.quit_announced()) current_->forget_idleness();
  if (!current_->is_idle() || is_needed()) return;
  if (successor_) std::exchange(successor_, nullptr)->dismiss();
  std::exchange(current_, nullptr)->stop();
}

void RunnerKeeper::limit_retired() {
  const std::vector<WorkerPtr> runners = retired();
  for (size_t index = 0; index < runners.size(); ++index) {
    WorkerProcess& runner = *runners[index];
    const bool is_surplus = runners.size() - index > kMostRetired;
    const Instant deadline = runner.retired_at() + generation().config.drain_timeout;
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

void RunnerKeeper::limit_closing(WorkerProcess& runner) {
  if (runner.time_leaving() < kClosingLimit) return wake_by(fresh_now() + Stopwatch::kReadingInterval);
  runner.kill(concat("did not close its stores within ", kClosingLimit.count(), " s"));
}

void RunnerKeeper::wake_by(Instant deadline) {
  if (!next_duty_.armed() || deadline < next_duty_.deadline()) loop_.arm_at(next_duty_, deadline);
}

}  // namespace proxyd::master
