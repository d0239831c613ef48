#pragma once

#include "config/types.h"

namespace proxyd::config {

// These types are shared by the schema_*.cpp files.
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

// Returns the top-level keys. Each key's shape leads to the keys under it.
const Section& schema();

// The result is valid only if `report` has not failed.
Config bind_config(const Node& root, Context& context, Report& report);

}  // namespace proxyd::config
