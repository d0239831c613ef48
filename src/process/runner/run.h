#pragma once

#include "core/base/result.h"
#include "services/control/worker_protocol.h"

namespace proxyd::runner {

// The whole life of a job runner that a master has started.
Result<> run(const control::WorkerLaunch& launch);

}  // namespace proxyd::runner
