#pragma once

#include <memory>

#include "process/master/reexec.h"
#include "process/master/rollout.h"

namespace proxyd::master {

// The old build's half of an upgrade: probes the file at the daemon's path, and then executes it. So the only
// outcome that it ever gives is a failure.
class Upgrade final : public Procedure {
 public:
  Upgrade(const MasterContext& context, Reexec& reexec);
  std::optional<Result<>> advance() override;

 private:
  Reexec& reexec_;
  Result<os::FileStamp> checked_binary_;
  std::unique_ptr<Procedure> preflight_;  // until it has passed
  Stopwatch since_preflight_;
};

// The new build's half: starts its own workers beside the old ones, and if they fail executes `rollback`.
class Takeover final : public Procedure {
 public:
  Takeover(const MasterContext& context, Reexec& reexec, Result<Deployment> next, Rollback rollback);
  std::optional<Result<>> advance() override;

 private:
  Reexec& reexec_;
  Rollback rollback_;
  std::optional<Rollout> rollout_;  // until it has failed
  Error failure_;
  Stopwatch since_failure_;
};

}  // namespace proxyd::master
