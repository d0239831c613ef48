#pragma once

#include "process/master/procedure.h"

namespace proxyd::master {

// The job runner's part of a Rollout: either the current runner or a new one prepares the next deployment.
// Destruction before adopt() rolls that back.
class RunnerRollout : Pinned {
 public:
  RunnerRollout(const MasterContext& context, const Deployment& next, bool is_same_build);
  ~RunnerRollout();

  // True once `next` can be adopted.
  Result<bool> prepare(const Deployment& next);
  // Call this after WorkerSupervisor::adopt().
  void adopt();

 private:
  Children& children_;
  const WorkerSupervisor& supervisor_;
  RunnerSupervisor& runner_supervisor_;
  bool in_place_;
  WorkerPtr asked_;       // the current runner, if it is kept
  WorkerPtr new_runner_;  // otherwise, its replacement
};

}  // namespace proxyd::master
