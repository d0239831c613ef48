#pragma once

#include <string>

namespace proxyd::request {

// How a route's requests appear in the logs and the metrics. A request shares ownership of it, because a
// long-lived response may outlast the route.
struct RouteReport {
  std::string name;  // empty if the route has none
};

}  // namespace proxyd::request
