#pragma once

#include "handlers/backend/pool.h"
#include "services/control/json.h"

namespace proxyd::worker {

// Collects the metrics of all workers, for `proxyctl top`.
Json report_for_top(backend::Pools& pools);

}  // namespace proxyd::worker
