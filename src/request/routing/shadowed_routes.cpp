#include "request/routing/shadowed_routes.h"

#include <unordered_map>

#include "core/base/text.h"
#include "request/routing/matcher.h"

namespace proxyd::routing {
namespace {

// A host pattern and a path, as views of a route's settings. Each is empty if it matches all.
struct RouteKey {
  enum class PathKind : uint8_t { prefix, exact, regex };

  std::string_view host;  // a wildcard has no star, so it starts with a dot
  PathKind kind = PathKind::prefix;
  std::string_view path;

  bool operator==(const RouteKey&) const = default;
};

struct RouteKeyHash {
  size_t operator()(const RouteKey& key) const {
    const std::hash<std::string_view> hash;
    return hash(key.host) * 31 + hash(key.path);
  }
};

RouteKey key_of(const Match& match, std::string_view host) {
  if (match.path_regex) return {host, RouteKey::PathKind::regex, match.path_regex->text()};
  if (match.path_exact) return {host, RouteKey::PathKind::exact, *match.path_exact};
  return {host, RouteKey::PathKind::prefix, match.path};
}

// Indexes routes by host and path, so that each is compared only with the few that could cover it. The index
// decides for hosts, since several earlier routes may each take some of a route's hosts.
class ShadowFinder {
 public:
  explicit ShadowFinder(const std::vector<config::Route>& routes) : routes_(routes) {
    earlier_.reserve(routes.size());
  }

  // Adds the next route, and returns the index of an earlier one that takes its requests, if any do.
  std::optional<size_t> add(size_t index) {
    const Match& match = routes_[index].get<Match>();
    if (match.hosts.empty()) return add_for_host(index, "");
    std::optional<size_t> shadow;
    bool all_hosts_taken = true;
    for (const std::string_view host : match.hosts) {
      shadow = add_for_host(index, host.substr(host.starts_with('*') ? 1 : 0));
      all_hosts_taken = all_hosts_taken && shadow;
    }
    return all_hosts_taken ? shadow : std::nullopt;
  }

 private:
  std::optional<size_t> add_for_host(size_t index, std::string_view host) {
    const std::optional<size_t> shadow = find_by_host(index, host);
    if (!shadow) earlier_[key_of(routes_[index].get<Match>(), host)].push_back(index);
    return shadow;
  }

  // These two try the route's own key, and then every key that matches more.
  std::optional<size_t> find_by_host(size_t index, std::string_view host) {
    std::optional<size_t> shadow = find_by_path(index, host);
    if (!shadow && !host.empty()) shadow = find_by_path(index, "");
    for (size_t dot = host.find('.', 1); !shadow && dot != kNowhere; dot = host.find('.', dot + 1))
      shadow = find_by_path(index, host.substr(dot));
    return shadow;
  }

  std::optional<size_t> find_by_path(size_t index, std::string_view host) {
    const Match& match = routes_[index].get<Match>();
    const RouteKey own = key_of(match, host);
    const RouteKey any_path{.host = host};
    std::optional<size_t> shadow = find_under(own, index);
    if (!shadow && own != any_path) shadow = find_under(any_path, index);
    std::string_view path = match.path_exact ? *match.path_exact : match.path;
    for (; !shadow && !path.empty(); path = path.substr(0, path.rfind('/'))) {
      if (const RouteKey prefix{.host = host, .path = path}; prefix != own)
        shadow = find_under(prefix, index);
    }
    return shadow;
  }

  std::optional<size_t> find_under(const RouteKey& key, size_t index) {
    const auto found = earlier_.find(key);
    if (found == earlier_.end()) return std::nullopt;
    const MatcherList& own = matchers_of(index);
    for (const size_t earlier : found->second) {
      if (matchers_of(earlier).covers_apart_from_host(own)) return earlier;
    }
    return std::nullopt;
  }

  // Most routes are never compared, so their matchers are never made.
  const MatcherList& matchers_of(size_t index) {
    return matchers_.try_emplace(index, routes_[index].get<Match>()).first->second;
  }

  const std::vector<config::Route>& routes_;
  std::unordered_map<size_t, MatcherList> matchers_;  // by the index of the route
  std::unordered_map<RouteKey, std::vector<size_t>, RouteKeyHash> earlier_;
};

}  // namespace

void warn_of_shadowed_routes(config::Binder& binder, const config::Node& node,
                             const std::vector<config::Route>& routes) {
  const std::vector<const config::Node*> items = items_of(node);
  ShadowFinder finder(routes);
  for (size_t index = 0; index < routes.size(); ++index) {
    const std::optional<size_t> first = finder.add(index);
    if (!first) continue;
    const config::Position at = items[*first]->at;
    binder.warn(items[index]->at, concat("this route can never match, because the one on line ", at.line,
                                         at.source != items[index]->at.source ? " of an included file" : "",
                                         " takes its requests"));
  }
}

}  // namespace proxyd::routing
