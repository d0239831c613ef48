#pragma once

#include "config/types.h"

namespace proxyd::config {

// For the files that hold the rows.
Type<Duration> timeout();
Type<ByteSize> size_limit();
Type<ByteSize> body_limit();
Type<std::vector<Certificate>> certificates();
Type<ListenerTls> listener_tls();
Type<BackendTls> backend_tls();
Type<std::vector<JobQueue>> job_queues(const Type<Backend>& backend);
// An index into Config::jobs.
Type<size_t> job_reference();
Type<RouteOptions> route_defaults();
Type<std::vector<Route>> routes(const Type<Backend>& backend);

// The top-level keys, and through their shapes all the others.
const Section& schema();

// The result is of use only if `report` has not failed.
Config bind_config(const Node& root, Context& context, Report& report);

}  // namespace proxyd::config
