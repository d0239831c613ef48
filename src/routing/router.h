#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/route.h"

namespace proxyd::routing {

// What a route can match on.
struct Question {
  std::string_view listener;
  config::Scheme scheme{};
  std::string_view host;  // from http::host_name()
  std::string_view path;  // from http::normalize_target()
  std::string_view method;
};

// Finds the first route that matches. Routes for other hosts cost nothing, however many there are.
class Router {
 public:
  // `routes` outlives it.
  explicit Router(const std::vector<config::Route>& routes);

  // Null if there is none. Captures are views of the path.
  const config::Route* find(const Question& question, config::Captures& captures) const;

 private:
  using Candidates = std::vector<const config::Route*>;  // in the config's order

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Index = std::unordered_map<std::string, Candidates, Hash, std::equal_to<>>;

  Candidates any_host_;
  Index by_host_;
  Index by_suffix_;  // from the dot
};

}  // namespace proxyd::routing
