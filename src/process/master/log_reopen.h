#pragma once

#include <vector>

#include "process/master/procedure.h"

namespace proxyd::master {

// Reopens the logs, and makes every child switch to them, including retired children.
class LogReopen final : public Procedure {
 public:
  explicit LogReopen(const MasterContext& context);
  std::optional<Result<>> advance() override;

 private:
  Result<> opened_;
  std::vector<WorkerPtr> notified_;
  Countdown deadline_;
};

}  // namespace proxyd::master
