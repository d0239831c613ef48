#pragma once

#include "services/control/worker_protocol.h"

namespace proxyd::manager {

// The main function of the certificate manager's process.
Result<> run(const control::WorkerLaunch& launch);

}  // namespace proxyd::manager
