#pragma once

#include <memory>

#include "process/master/relaunch.h"
#include "process/master/rollout.h"

namespace proxyd::master {

// The old build's half of an upgrade: probes the file at the daemon's path, and then executes it. So the only
// outcome that it ever gives is a failure.
class Upgrade final : public Procedure {
 public:
  Upgrade(const MasterContext& parts, Relaunch& relaunch);
  std::optional<Result<>> advance() override;

 private:
  Relaunch& relaunch_;
  Result<os::FileStamp> probed_;
  std::unique_ptr<Procedure> probe_;  // until it has passed
  Stopwatch since_probe_;
};

// The new build's half: starts its own workers beside the old ones, and if they fail executes `way_back`.
class Takeover final : public Procedure {
 public:
  Takeover(const MasterContext& parts, Relaunch& relaunch, Result<Generation> next, WayBack way_back);
  std::optional<Result<>> advance() override;

 private:
  Relaunch& relaunch_;
  WayBack way_back_;
  std::optional<Rollout> rollout_;  // until it has failed
  Error failure_;
  Stopwatch since_failure_;
};

}  // namespace proxyd::master
