#pragma once

#include <vector>

#include "process/master/back_off.h"
#include "process/master/children.h"
#include "process/master/deployment.h"

namespace proxyd::master {

// Keeps the configured number of workers serving the current deployment. Each worker fills a numbered
// position, which determines its listening sockets, and which its replacement takes over.
class WorkerSupervisor : Pinned {
 public:
  WorkerSupervisor(io::Loop& loop, Children& children) : loop_(loop), children_(children) {}

  // Call this before the first deployment is adopted.
  void take_activated(std::vector<ActivatedSocket> sockets) {
    deployment_.listeners = ListenerSet(std::move(sockets));
  }
  // Makes `next` current. If `workers` is not empty, it has one worker for each position, and the current
  // workers retire.
  void adopt(Deployment next, const std::vector<WorkerPtr>& workers);
  // Moves every position toward the current deployment. Call this whenever a child's state may have changed.
  void reconcile();
  // Closes the master's listeners, and stops replacing workers.
  void stop_supervising();
  // Tells the worker to stop accepting and to finish its requests.
  void retire(WorkerProcess& worker);
  // Renumbers the current deployment past a generation that served but was never adopted. The workers then
  // apply the current deployment again, which undoes the other's changes to shared memory.
  void supersede(uint64_t abandoned) { deployment_.generation = abandoned + 1; }
  Result<> reopen_logs() { return deployment_.open_logs(); }

  Json save(control::HandoverWriter& handover) const;
  // `deployment` is from Deployment::read(). The children must have been resumed.
  void resume(Deployment deployment, const Json& saved, const control::HandoverReader& handover);

  const Deployment& deployment() const { return deployment_; }
  uint64_t generation() const { return deployment_.generation; }
  // The workers by position. An element is null while its position waits for a restart.
  std::vector<WorkerPtr> workers() const;
  // True if at least one worker serves the current generation, and no worker accepts under another.
  bool settled() const;

 private:
  struct Position {
    WorkerPtr worker;
    WorkerPtr successor;  // preparing, while a worker that has resigned keeps serving
    BackOff back_off;
  };

  void reconcile_position(Position& position, uint32_t index);
  bool needs_successor(const Position& position);
  void start_process(Position& position, WorkerPtr& process);
  void switch_to_successor(Position& position);
  void bring_up_to_date(WorkerProcess& worker, uint32_t position);
  size_t most_retired() const;
  void limit_retired();
  void wake_by(Instant deadline);

  io::Loop& loop_;
  Children& children_;
  Deployment deployment_;
  std::vector<Position> positions_;
  Instant next_recycle_at_;
  Timer reconcile_timer_{Callback::to<&WorkerSupervisor::reconcile>(this)};
};

}  // namespace proxyd::master
