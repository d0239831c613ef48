#pragma once

#include <string>

#include "handlers/backend/pool.h"
#include "handlers/metrics/certificate_expiry.h"
#include "request/worker_context.h"

namespace proxyd::metrics {

// Renders the metrics, summed over all workers, in Prometheus's text format.
std::string render_metrics(request::WorkerContext& worker, backend::Pools& pools,
                           const CertificateExpiry& certificates);

}  // namespace proxyd::metrics
