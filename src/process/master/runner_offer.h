#pragma once

#include "process/master/procedure.h"

namespace proxyd::master {

// The job runner's part in a rollout: the present runner prepares the next generation, or a new one does.
// Destruction before adopt() rolls that back.
class RunnerOffer : Pinned {
 public:
  RunnerOffer(const MasterContext& parts, const Generation& next, bool is_same_build);
  ~RunnerOffer();

  // True once `next` can be adopted.
  Result<bool> prepare(const Generation& next);
  // Follows Supervisor::adopt().
  void adopt();

 private:
  Children& children_;
  const Supervisor& supervisor_;
  RunnerKeeper& keeper_;
  bool in_place_;
  WorkerPtr asked_;     // the present runner
  WorkerPtr newcomer_;  // or the one to replace it
};

}  // namespace proxyd::master
