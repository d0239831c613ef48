#pragma once

#include "process/runner/job_command_executor.h"

namespace proxyd::runner {

// The start of an ID as a log shows it, with or without the dots after it. Empty if `text` is no such thing.
std::string id_prefix_in(std::string_view text);

using DescribeJob = Json (*)(std::string_view queue, jobs::Status status);

// Describes the one job whose ID starts so. Stores have no index for that, so it reads every status.
ExecutorPtr find_job_by_prefix(JobCommandExecutor::Params params, std::string prefix, DescribeJob describe);

}  // namespace proxyd::runner
