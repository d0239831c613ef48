#include "process/master/runner_rollout.h"

#include "process/master/rollout.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;

bool can_keep_runner(const Deployment& present, const Deployment& next) {
  return next.worker_settings.io == present.worker_settings.io &&
         next.worker_settings.user == present.worker_settings.user &&
         next.config.state_dir == present.config.state_dir;
}

Result<bool> has_prepared(const WorkerProcess& runner, const Deployment& next) {
  if (runner.offered() != next.generation) return false;
  if (runner.phase() == Phase::refused || runner.phase() == Phase::gone) return failure_of(runner);
  return runner.phase() == Phase::prepared;
}

}  // namespace

RunnerRollout::RunnerRollout(const MasterContext& context, const Deployment& next, bool is_same_build)
    : children_(context.children),
      supervisor_(context.supervisor),
      runner_supervisor_(context.runner_supervisor),
      in_place_(is_same_build && can_keep_runner(supervisor_.deployment(), next)) {}

RunnerRollout::~RunnerRollout() {
  if (asked_) asked_->roll_back();
  if (new_runner_) new_runner_->discard();
}

// If the current runner dies meanwhile, one new runner is tried.
Result<bool> RunnerRollout::prepare(const Deployment& next) {
  if (new_runner_) return has_prepared(*new_runner_, next);
  const WorkerPtr& present = runner_supervisor_.current();
  if (!present && !next.has_jobs()) return true;
  if (in_place_ && present && present->generation() != 0) {
    if (present->is_serving(supervisor_.generation())) {
      asked_ = present;
      asked_->prepare(next);
    }
    return has_prepared(*present, next);
  }
  auto started = children_.start_worker(next.worker_settings.launch(control::Role::runner));
  if (!started) return started.error();
  new_runner_ = std::move(*started);
  new_runner_->prepare(next);
  return false;
}

void RunnerRollout::adopt() {
  asked_ = nullptr;
  runner_supervisor_.adopt(std::exchange(new_runner_, nullptr));
}

}  // namespace proxyd::master
