#pragma once

#include <vector>

#include "process/master/back_off.h"
#include "process/master/worker_supervisor.h"

namespace proxyd::master {

// Keeps a job runner serving the current deployment, if that has jobs. Only one runner at a time has the
// runner socket and the stores, so the next is committed only after the previous one has released them.
class RunnerSupervisor : Pinned {
 public:
  RunnerSupervisor(io::Loop& loop, Children& children, const WorkerSupervisor& supervisor)
      : loop_(loop), children_(children), supervisor_(supervisor) {}

  // Call this after WorkerSupervisor::adopt(). If `new_runner` is set, it must have prepared, and the current
  // runner retires.
  void adopt(WorkerPtr new_runner);
  // Call this whenever a child's state may have changed.
  void reconcile();
  // Lets the current runner be stopped once it is idle and no remaining process needs it.
  void wind_down() { winding_down_ = true; }
  // Starts no more runners, and leaves the existing ones to the caller.
  void stop_supervising();

  Json save() const;
  // The children must have been resumed.
  void resume(const Json& saved);

  // Null if there is no runner. Its generation() is 0 until it has been given the stores.
  const WorkerPtr& current() const { return current_; }
  // The runners that are finishing their deliveries or stopping, oldest first.
  std::vector<WorkerPtr> retired() const;
  // True if a runner serves the current deployment, or none is needed.
  bool settled() const;

 private:
  const Deployment& deployment() const { return supervisor_.deployment(); }
  bool is_needed() const;
  bool are_stores_free() const;
  void start_process(WorkerPtr& process);
  void replace_if_resigned();
  void bring_up_to_date();
  void stop_if_done();
  void limit_retired();
  void limit_closing(WorkerProcess& runner);
  void wake_by(Instant deadline);

  io::Loop& loop_;
  Children& children_;
  const WorkerSupervisor& supervisor_;
  WorkerPtr current_;
  WorkerPtr successor_;  // preparing, while a runner that has resigned keeps serving
  BackOff back_off_;
  bool winding_down_ = false;
  bool stopped_ = false;
  Timer reconcile_timer_{Callback::to<&RunnerSupervisor::reconcile>(this)};
};

}  // namespace proxyd::master
