#pragma once

#include "process/master/procedure.h"

namespace proxyd::master {

// The part of a Rollout for a child that the daemon has at most one of: the job runner or the certificate
// manager. Either the current one or a new one prepares the next deployment. Destruction before finish()
// rolls that back.
class ChildRollout : Pinned {
 public:
  ChildRollout(const MasterContext& context, control::Role role, const Deployment& next, bool is_same_build);
  ~ChildRollout();

  // True once `next` can be adopted.
  Result<bool> prepare(const Deployment& next);
  // Returns the new child, for its supervisor to adopt, or null if the current one stays.
  WorkerPtr finish();

 private:
  Children& children_;
  const WorkerSupervisor& supervisor_;
  control::Role role_;
  const WorkerPtr& current_;  // its supervisor's
  bool in_place_;
  WorkerPtr asked_;      // the current child, if it is kept
  WorkerPtr new_child_;  // otherwise, its replacement
};

}  // namespace proxyd::master
