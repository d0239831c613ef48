#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/caseless_pattern.h"
#include "request/routing/internal_paths.h"
#include "request/routing/router.h"

namespace proxyd::routing {

// A guard is a route that can refuse, by `allow`, `deny`, `auth`, `close` or a fixed 4xx. Servers read
// several spellings of a path as one: /ADMIN, /admin;x and /admin/ may all reach /admin. So a guard also
// refuses the spellings that it does not match, before the route that does match can pass them on.
class Guards {
 public:
  struct Verdict {
    const RouteEntry* reached = nullptr;  // the first route that matches
    const RouteEntry* guard = nullptr;    // the route that refuses some spelling
    bool is_internal = false;             // some spelling belongs to an `internal` route
  };

  // `routes` and `router` must outlive this object.
  Guards(std::span<const RouteEntry> routes, const Router& router);

  // Whether the guard's refusal is certain. If not, a guard that the next two functions return has an `auth`
  // that the request has yet to pass.
  static bool refuses(const RouteEntry& guard, const request::Request& request);

  // The route that gives a guard's refusal, or that makes its `auth` check and then routes the request again.
  static const request::Route& answer_of(const RouteEntry& guard, request::Request& request);

  // Whether any route refuses or hides a path.
  bool has_any() const { return first_ != nullptr || !internal_paths_.empty(); }
  // The guard that refuses another spelling of the request, or null. It answers in place of `matched`, which
  // is what the router found, if anything.
  const RouteEntry* find_refusal(const request::Request& request, const RouteEntry* matched) const {
    return first_ != nullptr ? check_spellings(request, matched) : nullptr;
  }
  // What the routes would make of the request, which `matched` has taken, if it had another path.
  Verdict judge_path(request::Request& request, const RouteEntry& matched, std::string_view path) const;
  // For a request that a reserved route matches, returns the guard that refuses it and names that route's
  // prefix in its own path, or null. A route from which reserved routes were generated is skipped, because
  // they already have its address rules.
  const RouteEntry* find_refusal_under(const RouteEntry& reserved, const request::Request& request) const;
  // The `index_files` of the requested folder that an earlier guard would refuse if they were requested
  // directly. A guard with status 404 is ignored, so that hiding /index.html does not break /.
  std::vector<std::string_view> refused_indexes(const request::Request& request, const RouteEntry& matched,
                                                const std::vector<std::string>& index_files) const;
  // The same test, for any path that `matched` would serve in place of the request's.
  bool is_refused(const request::Request& request, const RouteEntry& matched, std::string_view path) const;
  // Whether a route hides that path by name, with a 404 or as `internal`. An expression does not count, since
  // hiding every .html is how a site keeps its URLs free of that extension.
  bool is_hidden(const request::Request& request, const RouteEntry& matched, std::string_view path) const;

  const InternalPaths& internal_paths() const { return internal_paths_; }

 private:
  // What a guard matches among paths from http::fold_case().
  struct Scope {
    std::string path;  // with no slash at its end, unless it is matched byte by byte
    // Replaces `path` for a regex, or for a path that is not ASCII.
    std::optional<config::CaselessPattern> pattern;
  };

  // One way in which a server may read the request's path.
  struct Spelling {
    std::string_view path;
    std::string_view folded;
  };

  static Scope scope_of(const PathRule& guard);
  const RouteEntry* check_spellings(const request::Request& request, const RouteEntry* matched) const;
  const RouteEntry* check(const request::Request& request, const RouteEntry* matched,
                          const Spelling& spelling) const;
  const RouteEntry* check_normalized(const request::Request& request, const RouteEntry* matched,
                                     std::string_view path, std::string_view normalized) const;
  bool matches_folded(const RouteEntry& guard, const request::Request& request,
                      std::string_view folded) const;

  std::span<const RouteEntry> routes_;
  const Router& router_;
  InternalPaths internal_paths_{routes_};
  RouteIndex index_;
  std::vector<Scope> scopes_;  // by the index of the route
  const RouteEntry* first_ = nullptr;
  // If this is true, the router has already checked any path that has only one spelling.
  bool has_only_plain_prefixes_ = true;
};

}  // namespace proxyd::routing
