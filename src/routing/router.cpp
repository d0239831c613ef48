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

bool matches(const config::Route& route, const Question& question, config::Captures& captures) {
  if (!is_under(question.path, route.path) || (route.path_exact && *route.path_exact != question.path))
    return false;
  if (!route.listener.empty() && route.listener != question.listener) return false;
  if (route.scheme && route.scheme != question.scheme) return false;
  if (!route.methods.empty() && std::ranges::count(route.methods, question.method) == 0) return false;
  return !route.path_regex || route.path_regex->search(question.path, captures);
}

}  // namespace

Router::Router(const std::vector<config::Route>& routes) {
  for (const config::Route& route : routes) {
    if (route.hosts.empty()) any_host_.push_back(&route);
    for (const std::string& host : route.hosts) {
      (host.starts_with('*') ? by_suffix_[host.substr(1)] : by_host_[host]).push_back(&route);
    }
  }
}

const config::Route* Router::find(const Question& question, config::Captures& captures) const {
  const config::Route* first = nullptr;
  const auto try_each = [&](const Candidates& candidates) {
    for (const config::Route* route : candidates) {
      if (first != nullptr && route >= first) return;
      if (matches(*route, question, captures)) first = route;
    }
  };
  const auto look_up = [&](const Index& index, std::string_view key) {
    if (const auto found = index.find(key); found != index.end()) try_each(found->second);
  };
  const std::string_view host = question.host;
  if (!by_host_.empty()) look_up(by_host_, host);
  if (!by_suffix_.empty()) {
    const size_t start = std::max(host.size(), kLongestSuffix + 1) - kLongestSuffix;
    for (size_t dot = host.find('.', start); dot != std::string_view::npos; dot = host.find('.', dot + 1))
      look_up(by_suffix_, host.substr(dot));
  }
  try_each(any_host_);
  return first;
}

}  // namespace proxyd::routing
