#pragma once

#include "services/cache/purge.h"
#include "services/control/purge_command.h"

namespace proxyd::frontend {

// Checks what an operator typed. proxyctl calls this to report wrong usage, and a worker to get the purge.
Result<cache::Purge> read_purge(const control::PurgeCommand& command);

}  // namespace proxyd::frontend
