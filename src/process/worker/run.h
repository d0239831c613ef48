#pragma once

#include "core/base/result.h"
#include "services/control/worker_protocol.h"

namespace proxyd::worker {

// The whole life of a worker process that a master has started.
Result<> run(const control::WorkerLaunch& launch);

}  // namespace proxyd::worker
