#include "request/routing/shadowed_routes.h"

#include <set>
#include <unordered_map>

#include "core/base/text.h"
#include "request/routing/matcher.h"
#include "request/routing/route_traits.h"

namespace proxyd::routing {
namespace {

using PathKind = PathRule::Kind;

// Each host is tried against this many of the earlier expressions at most, so that the check stays fast.
constexpr size_t kMostHostRegexes = 100;

// A host pattern and a path, as views of a route's settings. Each is empty if it matches all.
struct RouteKey {
  std::string_view host;  // from HostRule::literal(), so a wildcard starts or ends with a dot
  PathKind kind = PathKind::segments;
  std::string_view path;

  bool operator==(const RouteKey&) const = default;
};

struct RouteKeyHash {
  size_t operator()(const RouteKey& key) const {
    const std::hash<std::string_view> hash;
    return hash(key.host) * 31 + hash(key.path);
  }
};

// Indexes routes by host and path, so that each is compared only with the few that could cover it. The index
// decides for hosts and paths, since several earlier routes may each take some of a route's.
class ShadowFinder {
 public:
  explicit ShadowFinder(const std::vector<config::Route>& routes) : routes_(routes) {
    earlier_.reserve(routes.size());
    for (const config::Route& route : routes) {
      for (const std::string& target : route.get<RouteTraits>().reroute_targets)
        reroute_targets_.insert(target);
    }
  }

  // Adds the next route, and returns the index of an earlier one that takes its requests, if any do.
  std::optional<size_t> add(size_t index) {
    static const HostRule kAnyHost;
    const Match& match = routes_[index].get<Match>();
    const std::span<const HostRule> hosts = match.hosts.empty() ? std::span(&kAnyHost, 1) : match.hosts;
    std::optional<size_t> shadow;
    bool are_all_taken = true;
    comparisons_left_ += kMostComparisonsForEachRoute;
    for (const HostRule& host : hosts) {
      for (const PathRule& path : match.path_rules()) {
        shadow = find_by_host(index, host, path);
        if (!shadow) remember(index, host, path);
        are_all_taken = are_all_taken && shadow;
      }
    }
    return are_all_taken ? shadow : std::nullopt;
  }

 private:
  // Routes that differ only in their conditions share a key, and comparing them all would take quadratic
  // time. Past these bounds, a hidden route may go unreported.
  static constexpr size_t kMostWithOneKey = 200;
  static constexpr size_t kMostComparisons = 200'000;
  static constexpr size_t kMostComparisonsForEachRoute = 10;

  // X-Accel-Redirect reaches only internal routes, so another route hides one only from the config's
  // reroutes.
  bool could_hide(size_t earlier, size_t index) const {
    const Match& match = routes_[index].get<Match>();
    if (routes_[earlier].get<Match>().is_internal == match.is_internal) return true;
    return match.is_internal && std::ranges::any_of(match.paths, [this](const PathRule& path) {
             const auto target = reroute_targets_.lower_bound(path.literal());
             return !path.literal().empty() && target != reroute_targets_.end() &&
                    target->starts_with(path.literal());
           });
  }

  void remember(size_t index, const HostRule& host, const PathRule& path) {
    const Match& match = routes_[index].get<Match>();
    std::vector<size_t>& same_key = earlier_[{host.literal(), path.kind, path.text}];
    if (same_key.size() < kMostWithOneKey ||
        (match.when.empty() && match.unless.empty() && !match.client && !match.when_file))
      same_key.push_back(index);
    if (path.kind == PathKind::bytes) prefix_sizes_.insert(path.text.size());
    if (host.kind == HostRule::Kind::regex && host_regexes_.size() < kMostHostRegexes)
      host_regexes_.push_back(&host);
  }

  // These two try the route's own key, and then every key that matches more.
  std::optional<size_t> find_by_host(size_t index, const HostRule& rule, const PathRule& path) {
    const std::string_view host = rule.literal();
    std::optional<size_t> shadow = find_by_path(index, host, path);
    if (!shadow && !host.empty()) shadow = find_by_path(index, "", path);
    if (host.empty() || rule.kind == HostRule::Kind::regex) return shadow;
    for (size_t dot = host.find('.', 1); !shadow && dot != kNowhere; dot = host.find('.', dot + 1)) {
      if (rule.kind != HostRule::Kind::prefix) shadow = find_by_path(index, host.substr(dot), path);
      if (!shadow && rule.kind != HostRule::Kind::suffix)
        shadow = find_by_path(index, host.substr(0, dot + 1), path);
    }
    for (const HostRule* regex : host_regexes_) {
      if (!shadow && rule.kind == HostRule::Kind::exact && regex->accepts(host))
        shadow = find_by_path(index, regex->literal(), path);
    }
    return shadow;
  }

  std::optional<size_t> find_by_path(size_t index, std::string_view host, const PathRule& rule) {
    std::optional<size_t> shadow = find_under({host, rule.kind, rule.text}, index);
    if (!shadow && !rule.matches_all()) shadow = find_under({.host = host}, index);
    // Every path starts with a slash.
    const std::string_view literal = rule.literal().empty() ? "/" : rule.literal();
    for (const size_t size : prefix_sizes_) {
      if (!shadow && size <= literal.size())
        shadow = find_under({host, PathKind::bytes, literal.substr(0, size)}, index);
    }
    // The last segment of a `path_prefix` may go on, and that of a `path` has been tried.
    std::string_view path = rule.is_exact() ? literal : literal.substr(0, literal.rfind('/'));
    for (; !shadow && !path.empty(); path = path.substr(0, path.rfind('/')))
      shadow = find_under({.host = host, .path = path}, index);
    return shadow;
  }

  std::optional<size_t> find_under(const RouteKey& key, size_t index) {
    const auto found = earlier_.find(key);
    if (found == earlier_.end()) return std::nullopt;
    for (const size_t earlier : found->second) {
      if (comparisons_left_ == 0) break;
      --comparisons_left_;
      if (earlier != index && could_hide(earlier, index) &&
          matchers_of(earlier).covers_apart_from_url(matchers_of(index)))
        return earlier;
    }
    return std::nullopt;
  }

  // Most routes are never compared, so their matchers are never made.
  const MatcherList& matchers_of(size_t index) {
    const Match& match = routes_[index].get<Match>();
    return matchers_
        .try_emplace(index, match, match.path_rules().front(),
                     routes_[index].get<RouteTraits>().answers_preflights)
        .first->second;
  }

  const std::vector<config::Route>& routes_;
  std::unordered_map<size_t, MatcherList> matchers_;  // by the index of the route
  std::unordered_map<RouteKey, std::vector<size_t>, RouteKeyHash> earlier_;
  std::set<size_t> prefix_sizes_;  // of the earlier `path_prefix` rules
  std::vector<const HostRule*> host_regexes_;
  std::set<std::string_view> reroute_targets_;
  size_t comparisons_left_ = kMostComparisons;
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
    binder.warn(
        items[index]->at,
        concat(routes[index].get<Match>().is_internal && !routes[*first].get<Match>().is_internal
                   ? "no reroute of the config reaches this route"
                   : "this route can never match",
               ", because the one on line ", at.line,
               at.source != items[index]->at.source ? " of an included file" : "", " takes its requests"));
  }
}

}  // namespace proxyd::routing
