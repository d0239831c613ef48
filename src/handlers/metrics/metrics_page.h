#pragma once

#include <string>

#include "handlers/backend/pool.h"
#include "request/worker_context.h"

namespace proxyd::metrics {

// The figures of all workers together, in Prometheus's text format.
std::string render_metrics(request::WorkerContext& worker, backend::Pools& pools);

}  // namespace proxyd::metrics
