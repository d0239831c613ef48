#pragma once

#include "config/redis.h"
#include "core/ipc/segment.h"
#include "services/control/json.h"
#include "services/telemetry/exposition.h"

// The state of the daemon's link to its fleet, for the metrics page and for `proxyctl status`.
namespace proxyd::metrics {

void add_fleet(telemetry::Exposition& page, const ipc::Segment& segment);
Json describe_fleet(const ipc::Segment& segment, const config::RedisServer& server);

}  // namespace proxyd::metrics
