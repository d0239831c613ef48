#pragma once

#include <vector>

#include "process/master/back_off.h"
#include "process/master/worker_supervisor.h"

namespace proxyd::master {

// Keeps a job runner serving the supervisor's generation while that has jobs. Only one at a time has the door
// and the stores: the next is committed once the last has let go of them.
class RunnerSupervisor : Pinned {
 public:
  RunnerSupervisor(io::Loop& loop, Children& children, const WorkerSupervisor& supervisor)
      : loop_(loop), children_(children), supervisor_(supervisor) {}

  // Follows WorkerSupervisor::adopt(). With a `newcomer`, which has prepared, the present runner retires.
  void adopt(WorkerPtr new_runner);
  // Call it after any change among the children.
  void reconcile();
  // The current runner is stopped once it is idle and no other process is left to need it.
  void wind_down() { winding_down_ = true; }
  // Starts no runner from here on, and leaves those that there are to the caller.
  void stop_supervising();

  Json save() const;
  // The children must have been resumed.
  void resume(const Json& saved);

  // Null while there is none. Its generation() is 0 until it has been given the stores.
  const WorkerPtr& current() const { return current_; }
  // Those that are finishing their deliveries or stopping, oldest first.
  std::vector<WorkerPtr> retired() const;
  // The current generation has its runner, if it needs one.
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
  WorkerPtr successor_;  // getting ready, while a runner that has resigned goes on serving
  BackOff back_off_;
  bool winding_down_ = false;
  bool stopped_ = false;
  Timer reconcile_timer_{Callback::to<&RunnerSupervisor::reconcile>(this)};
};

}  // namespace proxyd::master
