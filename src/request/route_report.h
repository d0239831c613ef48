#pragma once

#include <memory>
#include <string>

#include "config/log.h"
#include "services/telemetry/series.h"

namespace proxyd::request {

// How a route's requests appear in the logs and the metrics. A request shares ownership of it, because a
// long-lived response may outlast the route.
struct RouteReport {
  std::string name;                                 // empty if the route has none
  std::shared_ptr<const telemetry::Series> series;  // null unless the metrics count that name
  std::shared_ptr<const config::RouteLog> log;      // null for the main log
  // The route gives `access_log` itself, so `log` applies even to a request that is rerouted to it.
  bool chooses_log = false;
};

}  // namespace proxyd::request
