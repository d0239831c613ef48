#pragma once

#include <vector>

#include "process/master/procedure.h"

namespace proxyd::master {

// Opens the logs again, and has every worker, retired or not, switch to them.
class Reopening final : public Procedure {
 public:
  explicit Reopening(const MasterContext& parts);
  std::optional<Result<>> advance() override;

 private:
  Result<> opened_;
  std::vector<WorkerPtr> told_;
  Countdown deadline_;
};

}  // namespace proxyd::master
