#include "process/worker/run.h"

#include "process/child/process.h"
#include "process/worker/worker.h"

namespace proxyd::worker {

Result<> run(const control::WorkerLaunch& launch) { return child::run_as<Worker>(launch, "proxyd"); }

}  // namespace proxyd::worker
