#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "config/jobs.h"
#include "request/routing/route_index.h"

namespace proxyd::routing {

// What a route can match on.
struct Question {
  std::string_view listener;
  config::Scheme scheme{};
  std::string_view host;  // from http::host_name()
  std::string_view path;  // from http::normalize_target()
  std::string_view method;
};

// By whole segments.
bool is_under(std::string_view path, std::string_view prefix);
// By listener and scheme.
bool is_reached_by(const config::Route& route, const Question& question);
// By all but the host.
bool matches(const config::Route& route, const Question& question, config::Captures& captures);

inline bool is_allowed(const config::Route& route, const os::IpAddress& client) {
  return (!route.allow || route.allow->contains(client)) && !(route.deny && route.deny->contains(client));
}

// Finds the first route that matches. Routes for other hosts cost nothing, however many there are.
class Router {
 public:
  // Both outlive it.
  Router(const std::vector<config::Route>& routes, std::span<const config::JobQueue> queues);

  // Null if there is none. Captures are views of the path.
  const config::Route* find(const Question& question, config::Captures& captures) const;
  // The routes for this host, listener and scheme whose queue serves tickets at this path, in order.
  std::vector<const config::Route*> find_ticket_routes(const Question& question) const;

 private:
  std::span<const config::JobQueue> queues_;
  std::vector<std::string_view> status_paths_;  // each once
  RouteIndex index_;
};

}  // namespace proxyd::routing
