#pragma once

#include "services/control/json.h"
#include "services/telemetry/exposition.h"

// The cache's figures. Call these only if some route has `cache`. They take no lock.
namespace proxyd::metrics {

void add_cache(telemetry::Exposition& page, const ipc::Segment& segment, const telemetry::Counters& counters);
// For `proxyctl status` and `proxyctl top`.
Json describe_cache(const ipc::Segment& segment, const telemetry::Counters& counters);

}  // namespace proxyd::metrics
