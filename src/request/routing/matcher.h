#pragma once

#include <memory>
#include <string>
#include <vector>

#include "request/request.h"
#include "request/routing/match.h"

namespace proxyd::routing {

// One condition of a route, other than its host and its path.
class Matcher {
 public:
  virtual ~Matcher() = default;

  virtual bool matches(const request::Request& request) const = 0;
  // True only if it is certain that this matches every request that `other` does.
  virtual bool covers(const Matcher& other) const = 0;
  // Says why the request does not match, as in "the method is not GET or HEAD".
  virtual std::string why_not(const request::Request& request) const = 0;
};

// All the conditions of a route, for one of its paths. A function that takes a path tests that in place of
// the request's, because the guards also ask about other spellings of it. They leave out a host that the
// RouteIndex has checked.
class MatcherList {
 public:
  // `match` and `path` outlive the list.
  MatcherList(const Match& match, const PathRule& path, bool answers_preflights);

  bool matches(const request::Request& request, std::string_view path) const {
    return matches_path(path) && (!method_ || method_->matches(request)) &&
           matches_apart_from_path_and_method(request, path);
  }
  bool matches_apart_from_path_and_method(const request::Request& request, std::string_view path) const;
  // Tests only the host and the path.
  bool matches_url(const request::Request& request, std::string_view path) const;
  // Puts the groups of the route's expressions in Request::groups.
  void capture(const request::Request& request, std::string_view path) const;

  // Whether this list matches every request that `other` does, if both have the same host, path and
  // `internal`.
  bool covers_apart_from_url(const MatcherList& other) const;
  // The reason of the first condition that fails, the host included. It is empty if the request matches.
  std::string why_not(const request::Request& request) const;

 private:
  bool matches_path(std::string_view path) const;
  bool matches_host(std::string_view host) const;
  bool is_within_reach(request::Reach reach) const;
  void capture_from_url(const request::Request& request, std::string_view path) const;

  const Match& match_;
  const PathRule& path_;
  std::unique_ptr<const Matcher> method_;  // null for any method
  std::vector<std::unique_ptr<const Matcher>> others_;
  bool is_internal_;
  bool checks_host_;
  bool has_groups_;
  bool conditions_use_groups_;
};

// Whether `path` is `prefix`, or goes on from it after a slash.
bool is_under(std::string_view path, std::string_view prefix);

}  // namespace proxyd::routing
