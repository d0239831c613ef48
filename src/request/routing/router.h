#pragma once

#include <span>
#include <vector>

#include "request/routing/route_index.h"

namespace proxyd::routing {

// Finds the first route that matches. Routes for other hosts cost nothing, however many there are.
class Router {
 public:
  // `routes` outlives the router.
  explicit Router(std::span<const RouteEntry> routes);

  // The route that would take the request if it had this path, or null.
  const RouteEntry* find(const request::Request& request, std::string_view path) const;
  // Every route that matches, in order.
  std::vector<const RouteEntry*> find_all(const request::Request& request) const;

 private:
  RouteIndex index_;
};

}  // namespace proxyd::routing
