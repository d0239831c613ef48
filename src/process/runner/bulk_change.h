#pragma once

#include "process/runner/errand.h"

// These work a chunk at a time, so that other operations get their turn. They end however fast more jobs
// arrive.
namespace proxyd::runner {

ErrandPtr retry_dead_jobs(Errand::Brief brief);
ErrandPtr purge_jobs(Errand::Brief brief, jobs::State state);

}  // namespace proxyd::runner
