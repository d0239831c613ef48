#pragma once

#include <vector>

#include "process/master/back_off.h"
#include "process/master/children.h"
#include "process/master/deployment.h"

namespace proxyd::master {

// Keeps one worker in each position, serving the current generation.
class WorkerSupervisor : Pinned {
 public:
  WorkerSupervisor(io::Loop& loop, Children& children) : loop_(loop), children_(children) {}

  // Before the first generation.
  void take_activated(std::vector<ActivatedSocket> sockets) {
    deployment_.listeners = ListenerSet(std::move(sockets));
  }
  // Makes `next` current. With a `crew`, one for each position, the present workers retire in its favour.
  void adopt(Deployment next, const std::vector<WorkerPtr>& workers);
  // Moves every position toward the current generation. Call it after any change among the children.
  void reconcile();
  // Closes the master's listeners, and keeps no position filled from here on.
  void stop_supervising();
  // Has it stop accepting and finish what it holds.
  void retire(WorkerProcess& worker);
  // Renumbers the current generation past one that served but was never adopted. The workers then apply it
  // again, which undoes what the other did to shared memory.
  void supersede(uint64_t abandoned) { deployment_.generation = abandoned + 1; }
  Result<> reopen_logs() { return deployment_.open_logs(); }

  Json save(control::HandoverWriter& handover) const;
  // `generation` is from Deployment::read(). The children must have been resumed.
  void resume(Deployment deployment, const Json& saved, const control::HandoverReader& handover);

  const Deployment& deployment() const { return deployment_; }
  uint64_t generation() const { return deployment_.generation; }
  // By position; null while one waits to be filled again.
  std::vector<WorkerPtr> workers() const;
  // Only the current generation is accepting connections, and on at least one worker.
  bool settled() const;

 private:
  struct Position {
    WorkerPtr worker;
    WorkerPtr successor;  // getting ready, while a worker that has resigned goes on serving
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
