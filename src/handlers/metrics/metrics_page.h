#pragma once

#include <string>

#include "handlers/backend/pool.h"
#include "request/worker_context.h"

namespace proxyd::metrics {

// Renders the metrics, summed over all workers, in Prometheus's text format.
std::string render_metrics(request::WorkerContext& worker, backend::Pools& pools);

}  // namespace proxyd::metrics
