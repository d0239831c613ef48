#pragma once

#include "request/routing/route_index.h"

namespace proxyd::routing {

// A client's request passes an `internal` route by. A wider route that leads to the same place must not then
// serve that path after all.
class InternalPaths {
 public:
  // `routes` outlives this object.
  explicit InternalPaths(std::span<const RouteEntry> routes);

  bool empty() const { return index_.empty(); }
  // Whether `matched` would serve the client an internal route's path, under any spelling.
  bool would_expose(const request::Request& request, const RouteEntry& matched) const {
    return !index_.empty() && request.reach == request::Reach::external && check_spellings(request, matched);
  }
  // The internal route that `matched` would expose by serving exactly this path, or null.
  const RouteEntry* find(const request::Request& request, const RouteEntry& matched,
                         std::string_view path) const;

 private:
  bool check_spellings(const request::Request& request, const RouteEntry& matched) const;

  RouteIndex index_;
};

}  // namespace proxyd::routing
