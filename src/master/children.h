#pragma once

#include <vector>

#include "master/worker_process.h"

namespace proxyd::master {

// Every process that the master has started and not yet reaped, whatever its role.
class Children : Pinned {
 public:
  // Defers `changed` whenever a child has something new to show.
  Children(io::Loop& loop, io::Deferred& changed, const ipc::Segment& shared)
      : loop_(loop), changed_(changed), shared_(shared) {}

  Result<WorkerPtr> start_worker(control::WorkerLaunch launch);
  // Also reaps the orphans that come to pid 1.
  void reap();

  // Oldest first.
  const std::vector<WorkerPtr>& workers() const { return workers_; }

  ipc::Roster& roster() const { return ipc::Roster::in(shared_); }

 private:
  Result<ipc::Owner> choose_owner();

  io::Loop& loop_;
  io::Deferred& changed_;
  const ipc::Segment& shared_;
  std::vector<WorkerPtr> workers_;
  uint32_t started_ = 0;
};

}  // namespace proxyd::master
