#include "routing/router.h"

#include <algorithm>

namespace proxyd::routing {
namespace {

// So that a host made of dots cannot cost more than a real one.
constexpr size_t kLongestSuffix = 255;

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

}  // namespace

Router::Router(const std::vector<config::Route>& routes, std::span<const config::JobQueue> queues)
    : queues_(queues) {
  for (const config::JobQueue& queue : queues) {
    if (queue.status_path && std::ranges::count(status_paths_, *queue.status_path) == 0)
      status_paths_.emplace_back(*queue.status_path);
  }
  for (const config::Route& route : routes) {
    if (route.hosts.empty()) any_host_.push_back(&route);
    for (const std::string& host : route.hosts) {
      (host.starts_with('*') ? by_suffix_[host.substr(1)] : by_host_[host]).push_back(&route);
    }
  }
}

template <class Visitor>
void Router::visit_candidates(std::string_view host, const Visitor& visit) const {
  const auto look_up = [&](const Index& index, std::string_view key) {
    if (const auto found = index.find(key); found != index.end()) visit(found->second);
  };
  if (!by_host_.empty()) look_up(by_host_, host);
  if (!by_suffix_.empty()) {
    const size_t start = std::max(host.size(), kLongestSuffix + 1) - kLongestSuffix;
    for (size_t dot = host.find('.', start); dot != std::string_view::npos; dot = host.find('.', dot + 1))
      look_up(by_suffix_, host.substr(dot));
  }
  visit(any_host_);
}

const config::Route* Router::find(const Question& question, config::Captures& captures) const {
  const config::Route* first = nullptr;
  visit_candidates(question.host, [&](const Candidates& candidates) {
    for (const config::Route* route : candidates) {
      if (first != nullptr && route >= first) return;
      if (matches(*route, question, captures)) first = route;
    }
  });
  return first;
}

std::vector<const config::Route*> Router::find_ticket_routes(const Question& question) const {
  const auto has_path = [&](std::string_view prefix) { return is_under(question.path, prefix); };
  Candidates found;
  if (std::ranges::none_of(status_paths_, has_path)) return found;
  visit_candidates(question.host, [&](const Candidates& candidates) {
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
