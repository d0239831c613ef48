#pragma once

#include "process/master/back_off.h"
#include "process/master/worker_supervisor.h"

namespace proxyd::master {

// Keeps a certificate manager serving the current deployment, if that has automatic names. A manager stores
// its work as it goes, so the last one is simply stopped, and the next is committed once that has exited.
class ManagerSupervisor : Pinned {
 public:
  ManagerSupervisor(io::Loop& loop, Children& children, const WorkerSupervisor& supervisor)
      : loop_(loop), children_(children), supervisor_(supervisor) {}

  // Call this after WorkerSupervisor::adopt(). If `new_manager` is set, it must have prepared.
  void adopt(WorkerPtr new_manager);
  // Call this whenever a child's state may have changed.
  void reconcile();
  // Stops the manager, and starts no other.
  void stop();
  // Makes the user of `deployment` the owner of the certificates, unless a manager is using them.
  void give_folder_if_unused(const Deployment& deployment) const;

  // The children must have been resumed.
  void resume();

  // Null if there is no manager. Its generation() is 0 until it is in charge.
  const WorkerPtr& current() const { return current_; }
  // True if a manager serves the current deployment, or none is needed.
  bool settled() const;

 private:
  bool is_needed() const { return !stopped_ && supervisor_.deployment().has_automatic_names(); }
  bool is_folder_in_use(const WorkerPtr& apart_from) const;
  void bring_up_to_date();
  void wake_by(Instant deadline);

  io::Loop& loop_;
  Children& children_;
  const WorkerSupervisor& supervisor_;
  WorkerPtr current_;
  BackOff back_off_;
  bool stopped_ = false;
  Timer reconcile_timer_{Callback::to<&ManagerSupervisor::reconcile>(this)};
};

}  // namespace proxyd::master
