#include "request/routing/router.h"

#include <algorithm>

namespace proxyd::routing {

Router::Router(std::span<const RouteEntry> routes) {
  for (const RouteEntry& route : routes) index_.add(route);
}

const RouteEntry* Router::find(const request::Request& request, std::string_view path) const {
  return index_.find_first(request.host, nullptr,
                           [&](const RouteEntry& route) { return route.matchers.matches(request, path); });
}

std::vector<const RouteEntry*> Router::find_all(const request::Request& request) const {
  std::vector<const RouteEntry*> found;
  index_.visit_candidates(request.host, [&](const RouteIndex::Candidates& candidates) {
    for (const RouteEntry* route : candidates) {
      if (route->matchers.matches(request, request.target.path)) found.push_back(route);
    }
  });
  std::ranges::sort(found);
  return found;
}

}  // namespace proxyd::routing
