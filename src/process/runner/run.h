#pragma once

#include "core/base/result.h"
#include "services/control/worker_protocol.h"

namespace proxyd::runner {

// Runs a job runner that a master has started, until it exits.
Result<> run(const control::WorkerLaunch& launch);

}  // namespace proxyd::runner
