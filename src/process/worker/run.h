#pragma once

#include "core/base/result.h"
#include "services/control/worker_protocol.h"

namespace proxyd::worker {

// The main function of a worker process.
Result<> run(const control::WorkerLaunch& launch);

}  // namespace proxyd::worker
