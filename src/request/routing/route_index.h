#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "request/routing/route_entry.h"

namespace proxyd::routing {

// Indexes routes by host, so that routes for other hosts cost nothing. The routes must be elements of one
// array, which outlives the index, and must be added in that order.
class RouteIndex {
 public:
  using Candidates = std::vector<const RouteEntry*>;  // in the config's order

  void add(const RouteEntry& route) {
    if (!route.match.has_indexed_hosts()) return any_host_.push_back(&route);
    for (const HostRule& host : route.match.hosts)
      (host.kind == HostRule::Kind::suffix ? by_suffix_ : by_host_)[std::string(host.literal())].push_back(
          &route);
  }

  bool empty() const { return any_host_.empty() && by_host_.empty() && by_suffix_.empty(); }

  template <class Visitor>
  void visit_candidates(std::string_view host, const Visitor& visit) const {
    const auto look_up = [&](const Table& table, std::string_view key) {
      if (const auto found = table.find(key); found != table.end()) visit(found->second);
    };
    if (!by_host_.empty()) look_up(by_host_, host);
    if (!by_suffix_.empty()) {
      const size_t start = std::max(host.size(), kLongestSuffix + 1) - kLongestSuffix;
      for (size_t dot = host.find('.', start); dot != std::string_view::npos; dot = host.find('.', dot + 1))
        look_up(by_suffix_, host.substr(dot));
    }
    visit(any_host_);
  }

  // The first wanted route for this host, or null. The search stops before `end`, unless that is null.
  template <class Predicate>
  const RouteEntry* find_first(std::string_view host, const RouteEntry* end,
                               const Predicate& is_wanted) const {
    const RouteEntry* first = nullptr;
    visit_candidates(host, [&](const Candidates& candidates) {
      for (const RouteEntry* route : candidates) {
        if (end != nullptr && route >= end) return;
        if (is_wanted(*route)) first = end = route;
      }
    });
    return first;
  }

 private:
  // This bounds the lookups for a host that is made of dots.
  static constexpr size_t kLongestSuffix = 255;

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Table = std::unordered_map<std::string, Candidates, Hash, std::equal_to<>>;

  Candidates any_host_;  // also those whose hosts their own matchers must check
  Table by_host_;
  Table by_suffix_;  // keyed by a wildcard's suffix, such as ".example.com"
};

}  // namespace proxyd::routing
