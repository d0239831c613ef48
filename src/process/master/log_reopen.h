#pragma once

#include <vector>

#include "process/master/procedure.h"

namespace proxyd::master {

// Opens the logs again, and has every worker, retired or not, switch to them.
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
