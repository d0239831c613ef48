#include "process/master/manager_supervisor.h"

#include "core/base/text.h"
#include "process/master/files.h"
#include "process/master/respawn.h"
#include "services/telemetry/log.h"

namespace proxyd::master {
namespace {

constexpr std::chrono::seconds kManagerExitLimit{10};

void give_certificates_dir(const Deployment& deployment) {
  const std::optional<os::Account>& user = deployment.worker_settings.user;
  // The manager reports a folder that cannot be opened.
  const Result<os::SharedFd> folder = open_private_dir(deployment.config.state_dir, kCertificatesDir, user);
  if (const Result<> given = chown_certificates_dir(folder ? *folder : nullptr, user); !given)
    telemetry::log(telemetry::Level::error, concat("state_dir: ", given.error().message));
}

}  // namespace

void ManagerSupervisor::adopt(WorkerPtr new_manager) {
  if (new_manager) {
    if (current_) current_->stop();
    current_ = std::move(new_manager);
  }
  back_off_.skip();
  reconcile();
}

void ManagerSupervisor::reconcile() {
  reconcile_timer_.cancel();
  drop_if_failed(current_, supervisor_.generation(), back_off_);
  if (current_ && (!is_needed() || current_->resignation())) std::exchange(current_, nullptr)->stop();
  if (!current_ && is_needed() && !children_.is_migrating() && !children_.quit_announced()) {
    const control::WorkerLaunch launch =
        supervisor_.deployment().worker_settings.launch(control::Role::manager);
    if (!try_to_start(current_, children_, launch, back_off_)) wake_by(back_off_.next_start());
  }
  if (current_) bring_up_to_date();
  for (const WorkerPtr& manager : children_.managers()) {
    if (!manager->is_retired()) continue;
    if (manager->time_leaving() >= kManagerExitLimit) manager->kill("did not exit");
    wake_by(fresh_now() + Stopwatch::kReadingInterval);
  }
}

void ManagerSupervisor::stop() {
  stopped_ = true;
  reconcile();
}

void ManagerSupervisor::give_folder_if_unused(const Deployment& deployment) const {
  if (deployment.has_automatic_names() && !is_folder_in_use(nullptr)) give_certificates_dir(deployment);
}

void ManagerSupervisor::resume() {
  for (const WorkerPtr& manager : children_.managers()) {
    if (manager->is_retired() || manager->phase() == WorkerProcess::Phase::gone) continue;
    if (current_ || manager->generation() == 0) {
      manager->stop();
    } else {
      current_ = manager;
    }
  }
}

bool ManagerSupervisor::settled() const {
  return current_ ? current_->is_serving(supervisor_.generation()) : !is_needed();
}

// A manager that was killed holds its lock until it has been reaped.
bool ManagerSupervisor::is_folder_in_use(const WorkerPtr& apart_from) const {
  return std::ranges::any_of(children_.managers(), [&apart_from](const WorkerPtr& manager) {
    return manager != apart_from && manager->generation() != 0;
  });
}

// A manager that was offered a later generation is left to the rollout, until that generation is adopted.
void ManagerSupervisor::bring_up_to_date() {
  if (current_->offered() < supervisor_.generation()) return current_->prepare(supervisor_.deployment());
  if (current_->offered() > supervisor_.generation() || current_->phase() != WorkerProcess::Phase::prepared ||
      is_folder_in_use(current_))
    return;
  give_certificates_dir(supervisor_.deployment());
  current_->commit();
}

void ManagerSupervisor::wake_by(Instant deadline) {
  if (!reconcile_timer_.armed() || deadline < reconcile_timer_.deadline())
    loop_.arm_at(reconcile_timer_, deadline);
}

}  // namespace proxyd::master
