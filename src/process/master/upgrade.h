#pragma once

#include <memory>

#include "process/master/reexec.h"
#include "process/master/rollout.h"

namespace proxyd::master {

// The old build's half of an upgrade. It runs a Preflight of the binary at the daemon's path, and then
// executes that binary. Success does not return, so every outcome is a failure.
class Upgrade final : public Procedure {
 public:
  Upgrade(const MasterContext& context, Reexec& reexec);
  std::optional<Result<>> advance() override;

 private:
  Reexec& reexec_;
  Result<os::FileStamp> checked_binary_;
  std::unique_ptr<Procedure> preflight_;  // reset once it has passed
  Stopwatch since_preflight_;
};

// The new build's half of an upgrade. It starts its own workers beside the old ones, and executes the old
// build again if they fail.
class Takeover final : public Procedure {
 public:
  Takeover(const MasterContext& context, Reexec& reexec, Result<Deployment> next, Rollback rollback);
  std::optional<Result<>> advance() override;

 private:
  Reexec& reexec_;
  Rollback rollback_;
  std::optional<Rollout> rollout_;  // reset if it fails
  Error failure_;
  Stopwatch since_failure_;
};

}  // namespace proxyd::master
