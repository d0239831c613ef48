#pragma once

#include <functional>

#include "config/config.h"
#include "handlers/jobs/operations.h"
#include "services/control/json.h"

namespace proxyd::runner {

// Executes `proxyctl jobs`. `details` is a control::JobCommand as JSON, and no reference to `config` is kept.
// `done` is called once, unless `api` is destroyed first. For an invalid command it is called from inside
// this call.
void run_job_command(const Json& details, const config::Config& config, jobs::JobApi& api,
                     std::function<void(Result<Json>)> done);

}  // namespace proxyd::runner
