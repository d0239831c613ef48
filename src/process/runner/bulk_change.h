#pragma once

#include "process/runner/job_command_executor.h"

// These work a chunk at a time, so that other operations get their turn. They end however fast more jobs
// arrive.
namespace proxyd::runner {

ExecutorPtr retry_dead_jobs(JobCommandExecutor::Params params);
ExecutorPtr purge_jobs(JobCommandExecutor::Params params, jobs::State state);

}  // namespace proxyd::runner
