#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/route.h"

namespace proxyd::routing {

// Routes by their hosts, so that those for other hosts cost nothing. They are all elements of one vector,
// which outlives it, and are added in that order.
class RouteIndex {
 public:
  using Candidates = std::vector<const config::Route*>;  // in the config's order

  void add(const config::Route& route) {
    if (route.hosts.empty()) any_host_.push_back(&route);
    for (const std::string& host : route.hosts)
      (host.starts_with('*') ? by_suffix_[host.substr(1)] : by_host_[host]).push_back(&route);
  }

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

  // The first for this host that is wanted, or null. The search stops before `end`, unless that is null.
  template <class Predicate>
  const config::Route* find_first(std::string_view host, const config::Route* end,
                                  const Predicate& is_wanted) const {
    const config::Route* first = nullptr;
    visit_candidates(host, [&](const Candidates& candidates) {
      for (const config::Route* route : candidates) {
        if (end != nullptr && route >= end) return;
        if (is_wanted(*route)) first = end = route;
      }
    });
    return first;
  }

 private:
  // So that a host made of dots cannot cost more than a real one.
  static constexpr size_t kLongestSuffix = 255;

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Table = std::unordered_map<std::string, Candidates, Hash, std::equal_to<>>;

  Candidates any_host_;
  Table by_host_;
  Table by_suffix_;  // from the dot
};

}  // namespace proxyd::routing
