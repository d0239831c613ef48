#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "config/jobs.h"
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
  // Both outlive it.
  Router(const std::vector<config::Route>& routes, std::span<const config::JobQueue> queues);

  // Null if there is none. Captures are views of the path.
  const config::Route* find(const Question& question, config::Captures& captures) const;
  // The routes for this host, listener and scheme whose queue serves tickets at this path, in order.
  std::vector<const config::Route*> find_ticket_routes(const Question& question) const;

 private:
  using Candidates = std::vector<const config::Route*>;  // in the config's order

  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Index = std::unordered_map<std::string, Candidates, Hash, std::equal_to<>>;

  template <class Visitor>
  void visit_candidates(std::string_view host, const Visitor& visit) const;

  std::span<const config::JobQueue> queues_;
  std::vector<std::string_view> status_paths_;  // each once
  Candidates any_host_;
  Index by_host_;
  Index by_suffix_;  // from the dot
};

}  // namespace proxyd::routing
