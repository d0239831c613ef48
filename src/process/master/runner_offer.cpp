#include "process/master/runner_offer.h"

#include "process/master/rollout.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;

bool suits_same_runner(const Generation& present, const Generation& next) {
  return next.shape.io == present.shape.io && next.shape.user == present.shape.user &&
         next.config.state_dir == present.config.state_dir;
}

Result<bool> has_prepared(const WorkerProcess& runner, const Generation& next) {
  if (runner.offered() != next.number) return false;
  if (runner.phase() == Phase::refused || runner.phase() == Phase::gone) return failure_of(runner);
  return runner.phase() == Phase::prepared;
}

}  // namespace

RunnerOffer::RunnerOffer(const MasterContext& parts, const Generation& next, bool is_same_build)
    : children_(parts.children),
      supervisor_(parts.supervisor),
      keeper_(parts.runner_keeper),
      in_place_(is_same_build && suits_same_runner(supervisor_.generation(), next)) {}

RunnerOffer::~RunnerOffer() {
  if (asked_) asked_->roll_back();
  if (newcomer_) newcomer_->dismiss();
}

// If the present runner is lost on the way, a newcomer is tried, once.
Result<bool> RunnerOffer::prepare(const Generation& next) {
  if (newcomer_) return has_prepared(*newcomer_, next);
  const WorkerPtr& present = keeper_.current();
  if (!present && !next.has_jobs()) return true;
  if (in_place_ && present && present->generation() != 0) {
    if (present->is_serving(supervisor_.generation().number)) {
      asked_ = present;
      asked_->prepare(next);
    }
    return has_prepared(*present, next);
  }
  auto started = children_.start_worker(next.shape.launch(control::Role::runner));
  if (!started) return started.error();
  newcomer_ = std::move(*started);
  newcomer_->prepare(next);
  return false;
}

void RunnerOffer::adopt() {
  asked_ = nullptr;
  keeper_.adopt(std::exchange(newcomer_, nullptr));
}

}  // namespace proxyd::master
