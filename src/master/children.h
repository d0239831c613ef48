#pragma once

#include <vector>

#include "master/worker_process.h"

namespace proxyd::master {

// Every process that the master has started and not yet reaped, whatever its role.
class Children : Pinned {
 public:
  // Defers `changed` whenever a child has something new to show.
  Children(io::Loop& loop, io::Deferred& changed) : loop_(loop), changed_(changed) {}

  Result<WorkerPtr> start_worker(const control::WorkerLaunch& launch);
  // Also reaps the orphans that come to pid 1.
  void reap();

  // Oldest first.
  const std::vector<WorkerPtr>& workers() const { return workers_; }

 private:
  io::Loop& loop_;
  io::Deferred& changed_;
  std::vector<WorkerPtr> workers_;
};

}  // namespace proxyd::master
