#include "process/master/child_rollout.h"

#include "process/master/rollout.h"

namespace proxyd::master {
namespace {

using Phase = WorkerProcess::Phase;
using control::Role;

bool can_keep_child(Role role, const Deployment& present, const Deployment& next) {
  if (next.worker_settings.user != present.worker_settings.user) return false;
  return role == Role::manager || (next.worker_settings.io == present.worker_settings.io &&
                                   next.config.state_dir == present.config.state_dir);
}

Result<bool> has_prepared(const WorkerProcess& child, const Deployment& next) {
  if (child.offered() != next.generation) return false;
  if (child.phase() == Phase::refused || child.phase() == Phase::gone) return failure_of(child);
  return child.phase() == Phase::prepared;
}

}  // namespace

ChildRollout::ChildRollout(const MasterContext& context, Role role, const Deployment& next,
                           bool is_same_build)
    : children_(context.children),
      supervisor_(context.supervisor),
      role_(role),
      current_(role == Role::runner ? context.runner_supervisor.current()
                                    : context.manager_supervisor.current()),
      in_place_(is_same_build && can_keep_child(role, supervisor_.deployment(), next)) {}

ChildRollout::~ChildRollout() {
  if (asked_) asked_->roll_back();
  if (new_child_) new_child_->discard();
}

// If the current child dies meanwhile, one new child is tried.
Result<bool> ChildRollout::prepare(const Deployment& next) {
  if (new_child_) return has_prepared(*new_child_, next);
  // A runner has deliveries to finish, even under a config with no jobs.
  if (role_ == Role::runner ? !current_ && !next.has_jobs() : !next.has_automatic_names()) return true;
  if (in_place_ && current_ && current_->generation() != 0) {
    if (current_->is_serving(supervisor_.generation())) {
      asked_ = current_;
      asked_->prepare(next);
    }
    return has_prepared(*current_, next);
  }
  auto started = children_.start_worker(next.worker_settings.launch(role_));
  if (!started) return started.error();
  new_child_ = std::move(*started);
  new_child_->prepare(next);
  return false;
}

WorkerPtr ChildRollout::finish() {
  asked_ = nullptr;
  return std::exchange(new_child_, nullptr);
}

}  // namespace proxyd::master
