#include "request/routing/shadowed_routes.h"

#include <algorithm>
#include <unordered_map>

#include "core/base/text.h"
#include "request/routing/matcher.h"

namespace proxyd::routing {
namespace {

std::string path_key(const Match& match) {
  if (match.path_regex) return concat('~', match.path_regex->text());
  return match.path_exact ? concat('=', *match.path_exact) : match.path;
}

// These two give the route's own key, and then every key that matches at least as much.
std::vector<std::string> wider_hosts(const std::string& host) {
  std::vector<std::string> hosts{host, ""};
  for (size_t dot = host.find('.'); dot != std::string::npos; dot = host.find('.', dot + 1))
    hosts.push_back(concat('*', host.substr(dot)));
  return hosts;
}

std::vector<std::string> wider_paths(const Match& match) {
  std::vector<std::string> paths{path_key(match), ""};
  for (std::string path = match.path_exact.value_or(match.path); !path.empty(); path.resize(path.rfind('/')))
    paths.push_back(path);
  return paths;
}

// Indexes routes by host and path, so that each is compared only with the few that could cover it. The index
// decides for hosts, since several earlier routes may each take some of a route's hosts.
class ShadowFinder {
 public:
  // Adds the next route, and returns the index of an earlier one that takes its requests, if any do.
  std::optional<size_t> add(const Match& match) {
    const size_t index = matchers_.size();
    matchers_.emplace_back(match);
    std::optional<size_t> shadow;
    bool all_hosts_taken = true;
    for (const std::string& host : match.hosts.empty() ? std::vector<std::string>{""} : match.hosts) {
      shadow = find(match, host);
      all_hosts_taken = all_hosts_taken && shadow;
      if (!shadow) earlier_[concat(host, ' ', path_key(match))].push_back(index);
    }
    return all_hosts_taken ? shadow : std::nullopt;
  }

 private:
  std::optional<size_t> find(const Match& match, const std::string& host) const {
    const auto covers = [this](size_t index) {
      return matchers_[index].covers_apart_from_host(matchers_.back());
    };
    const std::vector<std::string> paths = wider_paths(match);
    for (const std::string& wider_host : wider_hosts(host)) {
      for (const std::string& path : paths) {
        const auto found = earlier_.find(concat(wider_host, ' ', path));
        if (found == earlier_.end()) continue;
        const auto cover = std::ranges::find_if(found->second, covers);
        if (cover != found->second.end()) return *cover;
      }
    }
    return std::nullopt;
  }

  std::vector<MatcherList> matchers_;  // by the index of the route
  std::unordered_map<std::string, std::vector<size_t>> earlier_;
};

}  // namespace

void warn_of_shadowed_routes(config::Binder& binder, const config::Node& node,
                             const std::vector<config::Route>& routes) {
  const std::vector<const config::Node*> items = items_of(node);
  ShadowFinder finder;
  for (size_t index = 0; index < routes.size(); ++index) {
    const std::optional<size_t> first = finder.add(routes[index].get<Match>());
    if (!first) continue;
    const config::Position at = items[*first]->at;
    binder.warn(items[index]->at, concat("this route can never match, because the one on line ", at.line,
                                         at.source != items[index]->at.source ? " of an included file" : "",
                                         " takes its requests"));
  }
}

}  // namespace proxyd::routing
