#pragma once

#include "handlers/jobs/job.h"
#include "services/control/json.h"

namespace proxyd::jobs {

// For the holder of the ticket, so it has nothing of the request.
control::Json to_json(const Status& status);

// RFC 3339, in UTC, to the second.
std::string format_time(WallTime time);

}  // namespace proxyd::jobs
