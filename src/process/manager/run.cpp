#include "process/manager/run.h"

#include "process/child/process.h"
#include "process/manager/manager.h"

namespace proxyd::manager {

Result<> run(const control::WorkerLaunch& launch) { return child::run_as<Manager>(launch, "proxyd-acme"); }

}  // namespace proxyd::manager
