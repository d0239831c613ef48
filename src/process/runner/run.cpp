#include "process/runner/run.h"

#include "process/child/process.h"
#include "process/runner/runner.h"

namespace proxyd::runner {

Result<> run(const control::WorkerLaunch& launch) { return child::run_as<Runner>(launch, "proxyd-jobs"); }

}  // namespace proxyd::runner
