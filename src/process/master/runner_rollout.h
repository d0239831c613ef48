#pragma once

#include "process/master/procedure.h"

namespace proxyd::master {

// The job runner's part in a rollout: the present runner prepares the next generation, or a new one does.
// Destruction before adopt() rolls that back.
class RunnerRollout : Pinned {
 public:
  RunnerRollout(const MasterContext& context, const Deployment& next, bool is_same_build);
  ~RunnerRollout();

  // True once `next` can be adopted.
  Result<bool> prepare(const Deployment& next);
  // Follows WorkerSupervisor::adopt().
  void adopt();

 private:
  Children& children_;
  const WorkerSupervisor& supervisor_;
  RunnerSupervisor& runner_supervisor_;
  bool in_place_;
  WorkerPtr asked_;       // the present runner
  WorkerPtr new_runner_;  // or the one to replace it
};

}  // namespace proxyd::master
