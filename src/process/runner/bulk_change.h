#pragma once

#include "process/runner/job_command_executor.h"

// Commands that change many jobs. They work a chunk at a time, so that other operations are not starved, and
// they end however fast new jobs arrive.
namespace proxyd::runner {

ExecutorPtr retry_dead_jobs(JobCommandExecutor::Params params);
ExecutorPtr purge_jobs(JobCommandExecutor::Params params, jobs::State state);

}  // namespace proxyd::runner
