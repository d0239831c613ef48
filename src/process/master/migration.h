#pragma once

#include "process/master/backend_query.h"
#include "process/master/procedure.h"

namespace proxyd::master {

// Moves the daemon to a new segment of shared memory, as part of a rollout. The master cannot read the old
// segment, so it asks the old workers what state the servers are in. Destruction before finish() leaves the
// old segment in use.
class Migration : Pinned {
 public:
  explicit Migration(const MasterContext& context);
  ~Migration() { children_.set_migrating(false); }

  // True once the old workers have answered.
  Result<bool> is_ready() const;
  // The servers' states, for the first new worker's order::Commit.
  Json server_states() const;
  // Call this once the old workers have been retired.
  void finish() { children_.leave_other_segments(); }

 private:
  Children& children_;
  const WorkerSupervisor& supervisor_;
  BackendQuery backend_query_;
};

}  // namespace proxyd::master
