#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/caseless_pattern.h"
#include "protocol/http/target.h"
#include "request/routing/router.h"

namespace proxyd::routing {

// A guard is a route that can refuse. Servers read several spellings of a path alike, so a guard judges those
// too, though it takes only its own.
class Guards {
 public:
  struct Request {
    const Question& question;
    const http::Target& target;
    const os::IpAddress& client;
    const config::Route* taker;  // what the router found, or null
    Arena& arena;
  };

  // Both outlive it.
  Guards(const std::vector<config::Route>& routes, const Router& router);

  // The guard that refuses another spelling of the request, and so answers in the taker's place; or null.
  const config::Route* find_refusal(const Request& request) const {
    return first_ != nullptr ? judge_spellings(request) : nullptr;
  }
  // For a path that is served before the routes: a guard that refuses it, and whose own path names `prefix`.
  // The routes of queues have had their say already.
  const config::Route* find_refusal_under(std::string_view prefix, const Request& request) const;
  // Those of the taker's index files that an earlier guard would refuse by name in the folder that is asked
  // for. A 404 only hides a name, as for clean URLs.
  std::vector<std::string_view> refused_indexes(const Question& question, const os::IpAddress& client,
                                                const config::Route& taker) const;

 private:
  // What a guard matches among paths from http::fold_case().
  struct Scope {
    std::string path;                                // with no slash at its end
    std::optional<config::CaselessPattern> pattern;  // in its place, for an expression or beyond ASCII
  };

  // One way to read the request's path.
  struct Reading {
    std::string_view path;
    std::string_view folded;
  };

  static Scope scope_of(const config::Route& guard);
  const config::Route* judge_spellings(const Request& request) const;
  const config::Route* judge(const Request& request, const Reading& reading) const;
  const config::Route* judge_plainer(const Request& request, std::string_view path,
                                     std::string_view plainer) const;
  bool covers(const config::Route& guard, const Question& question, std::string_view folded) const;

  const std::vector<config::Route>& routes_;
  const Router& router_;
  RouteIndex index_;
  std::vector<Scope> scopes_;  // by the index of the route
  const config::Route* first_ = nullptr;
  bool has_only_plain_prefixes_ = true;  // so the router has judged any path that has one spelling
};

}  // namespace proxyd::routing
