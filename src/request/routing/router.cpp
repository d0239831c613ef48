#include "request/routing/router.h"

#include <algorithm>

namespace proxyd::routing {

bool is_under(std::string_view path, std::string_view prefix) {
  return prefix.empty() ||
         (path.starts_with(prefix) && (path.size() == prefix.size() || path[prefix.size()] == '/'));
}

bool is_reached_by(const config::Route& route, const Question& question) {
  return (route.listener.empty() || route.listener == question.listener) &&
         (!route.scheme || route.scheme == question.scheme);
}

bool matches(const config::Route& route, const Question& question, config::Captures& captures) {
  if (!is_under(question.path, route.path) || (route.path_exact && *route.path_exact != question.path))
    return false;
  if (!is_reached_by(route, question)) return false;
  if (!route.methods.empty() && std::ranges::count(route.methods, question.method) == 0) return false;
  return !route.path_regex || route.path_regex->search(question.path, captures);
}

Router::Router(const std::vector<config::Route>& routes, std::span<const config::JobQueue> queues)
    : queues_(queues) {
  for (const config::JobQueue& queue : queues) {
    if (queue.status_path && std::ranges::count(status_paths_, *queue.status_path) == 0)
      status_paths_.emplace_back(*queue.status_path);
  }
  for (const config::Route& route : routes) index_.add(route);
}

const config::Route* Router::find(const Question& question, config::Captures& captures) const {
  return index_.find_first(question.host, nullptr,
                           [&](const config::Route& route) { return matches(route, question, captures); });
}

std::vector<const config::Route*> Router::find_ticket_routes(const Question& question) const {
  const auto has_path = [&](std::string_view prefix) { return is_under(question.path, prefix); };
  RouteIndex::Candidates found;
  if (std::ranges::none_of(status_paths_, has_path)) return found;
  index_.visit_candidates(question.host, [&](const RouteIndex::Candidates& candidates) {
    for (const config::Route* route : candidates) {
      if (!route->job || !is_reached_by(*route, question)) continue;
      const std::optional<std::string>& prefix = queues_[*route->job].status_path;
      if (prefix && has_path(*prefix)) found.push_back(route);
    }
  });
  std::ranges::sort(found);
  return found;
}

}  // namespace proxyd::routing
