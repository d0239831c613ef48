#include "worker/run.h"

#include "child/process.h"
#include "worker/worker.h"

namespace proxyd::worker {

Result<> run(const control::WorkerLaunch& launch) { return child::run_as<Worker>(launch, "proxyd"); }

}  // namespace proxyd::worker
