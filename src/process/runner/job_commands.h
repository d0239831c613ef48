#pragma once

#include <functional>

#include "config/config.h"
#include "handlers/jobs/operations.h"
#include "services/control/json.h"

namespace proxyd::runner {

// Carries out `proxyctl jobs`; `details` is a control::JobCommand. It keeps nothing of `config`. `done` is
// called once, unless the desk is destroyed first, and from within this call if the command is mistaken.
void run_job_command(const Json& details, const config::Config& config, jobs::JobApi& api,
                     std::function<void(Result<Json>)> done);

}  // namespace proxyd::runner
