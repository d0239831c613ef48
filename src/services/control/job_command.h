#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "services/control/json.h"

namespace proxyd::control {

inline constexpr std::string_view kNoJobQueues = "there are no job queues: the config has no `jobs:`";

// What `proxyctl jobs` asks of the job runner. Text that was not given is empty.
struct JobCommand {
  static constexpr uint32_t kDefaultLimit = 100;

  std::string action;
  std::string id;     // if empty, retry and purge take every job in `state`
  std::string queue;  // if empty, all queues
  std::string state;
  uint64_t limit = kDefaultLimit;

  Json to_json() const;
  static JobCommand from_json(const Json& details);
};

// Formats a result for a person to read. The result is {jobs, more} for list, {count, state} for retry or
// purge without an ID, and otherwise the job.
std::string describe_job_result(const JobCommand& command, const Json& result);

}  // namespace proxyd::control
