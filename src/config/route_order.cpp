// Checks of the routes as a list, where one may hide another.
#include <algorithm>
#include <unordered_map>

#include "config/route_rules.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

// Finds routes whose every request an earlier one takes, without comparing each pair.
class Shadows {
 public:
  // The earlier route, if there is one.
  std::optional<size_t> add(const std::vector<Route>& routes, size_t index) {
    const Route& route = routes[index];
    std::optional<size_t> shadow;
    bool all_hosts_taken = true;
    for (const std::string& host : route.hosts.empty() ? std::vector<std::string>{""} : route.hosts) {
      shadow = find(routes, route, host);
      all_hosts_taken = all_hosts_taken && shadow;
      if (!shadow) earlier_[concat(host, ' ', path_key(route))].push_back(index);
    }
    return all_hosts_taken ? shadow : std::nullopt;
  }

 private:
  static std::string path_key(const Route& route) {
    if (route.path_regex) return concat('~', route.path_regex->text());
    return route.path_exact ? concat('=', *route.path_exact) : route.path;
  }

  // Each list starts with the route's own, and goes on with all that match at least as much.
  static std::vector<std::string> wider_hosts(const std::string& host) {
    std::vector<std::string> hosts{host, ""};
    for (size_t dot = host.find('.'); dot != std::string::npos; dot = host.find('.', dot + 1))
      hosts.push_back(concat('*', host.substr(dot)));
    return hosts;
  }

  static std::vector<std::string> wider_paths(const Route& route) {
    std::vector<std::string> paths{path_key(route), ""};
    for (std::string path = route.path_exact.value_or(route.path); !path.empty();
         path.resize(path.rfind('/')))
      paths.push_back(path);
    return paths;
  }

  static bool covers_the_rest(const Route& first, const Route& second) {
    const auto is_taken = [&](const std::string& method) {
      return std::ranges::count(first.methods, method) > 0;
    };
    return (first.listener.empty() || first.listener == second.listener) &&
           (!first.scheme || first.scheme == second.scheme) &&
           (first.methods.empty() ||
            (!second.methods.empty() && std::ranges::all_of(second.methods, is_taken)));
  }

  std::optional<size_t> find(const std::vector<Route>& routes, const Route& route,
                             const std::string& host) const {
    const std::vector<std::string> paths = wider_paths(route);
    for (const std::string& wider_host : wider_hosts(host)) {
      for (const std::string& path : paths) {
        const auto found = earlier_.find(concat(wider_host, ' ', path));
        if (found == earlier_.end()) continue;
        const auto cover =
            std::ranges::find_if(found->second, [&](size_t i) { return covers_the_rest(routes[i], route); });
        if (cover != found->second.end()) return *cover;
      }
    }
    return std::nullopt;
  }

  std::unordered_map<std::string, std::vector<size_t>> earlier_;
};

}  // namespace

void check_routes(Binder& binder, const Node& node, const std::vector<Route>& routes) {
  if (routes.empty())
    binder.mistake(node.at, "at least one route is needed, such as `- backend: 127.0.0.1:8000`");
  const std::vector<const Node*> items = items_of(node);
  Shadows shadows;
  for (size_t index = 0; index < routes.size(); ++index) {
    const std::optional<size_t> first = shadows.add(routes, index);
    if (!first) continue;
    const Position at = items[*first]->at;
    binder.warn(items[index]->at, concat("this route can never match, because the one on line ", at.line,
                                         at.source != items[index]->at.source ? " of an included file" : "",
                                         " takes its requests"));
  }
}

}  // namespace proxyd::config
