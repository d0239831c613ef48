#pragma once

#include "process/runner/job_command_executor.h"

namespace proxyd::runner {

// Parses the start of an ID as a log shows it, with or without the trailing dots. Returns an empty string if
// `text` is not such a prefix.
std::string id_prefix_in(std::string_view text);

using DescribeJob = Json (*)(std::string_view queue, jobs::Status status);

// Describes the only job whose ID starts with `prefix`. Stores have no index for prefixes, so this reads
// every status.
ExecutorPtr find_job_by_prefix(JobCommandExecutor::Params params, std::string prefix, DescribeJob describe);

}  // namespace proxyd::runner
