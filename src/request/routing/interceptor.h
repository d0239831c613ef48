#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "request/handler.h"

namespace proxyd::routing {

class RouteTable;

// A handler that answers some requests before any route or guard sees them. It is asked once, when a request
// arrives, and not after a reroute.
class Interceptor : public request::Handler {
 public:
  enum class Limits : bool { none, per_ip };

  // `route_name` is for the logs, and `action` is the key of the action that it resembles, for `explain`.
  Interceptor(std::string_view route_name, std::string_view action_key, Limits applied_limits)
      : name(route_name), action(action_key), limits(applied_limits) {}

  virtual bool takes(const request::Request& request, const RouteTable& routes) const = 0;

  const std::string_view name;
  const std::string_view action;
  const Limits limits;
};

using Interceptors = std::vector<std::unique_ptr<const Interceptor>>;

}  // namespace proxyd::routing
