#pragma once

#include "handlers/jobs/job.h"
#include "services/control/json.h"

namespace proxyd::jobs {

// The result goes to whoever holds the job's ticket, so it reveals nothing about the request.
Json to_json(const Status& status);

// Formats a time as RFC 3339, in UTC, to the second.
std::string format_time(WallTime time);

}  // namespace proxyd::jobs
