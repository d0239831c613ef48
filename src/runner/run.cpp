#include "runner/run.h"

#include "child/process.h"
#include "runner/runner.h"

namespace proxyd::runner {

Result<> run(const control::WorkerLaunch& launch) { return child::run_as<Runner>(launch, "proxyd-jobs"); }

}  // namespace proxyd::runner
