#pragma once

#include <memory>
#include <string>
#include <vector>

#include "request/request.h"
#include "request/routing/match.h"

namespace proxyd::routing {

// One condition of a route. The path is given beside the request, because the guards also ask about other
// spellings of it.
class Matcher {
 public:
  virtual ~Matcher() = default;

  virtual bool matches(const request::Request& request, std::string_view path,
                       config::Captures& captures) const = 0;
  // True only if it is certain that this matches every request that `other` does.
  virtual bool covers(const Matcher& other) const = 0;
  // Says why a request does not match, as in "the method is not GET or HEAD".
  virtual std::string why_not() const = 0;
};

// All the conditions of a route, which must all hold.
class MatcherList {
 public:
  // `match` outlives the list.
  explicit MatcherList(const Match& match);

  // The router's index has chosen the route by its host already, so this leaves the host out.
  bool matches_apart_from_host(const request::Request& request, std::string_view path,
                               config::Captures& captures) const;
  bool covers_apart_from_host(const MatcherList& other) const;
  // The reason of the first condition that fails, the host included. It is empty if the request matches.
  std::string why_not(const request::Request& request) const;

 private:
  std::unique_ptr<const Matcher> host_;  // null for any host
  std::vector<std::unique_ptr<const Matcher>> others_;
};

// Whether `path` is `prefix`, or goes on from it after a slash.
bool is_under(std::string_view path, std::string_view prefix);

}  // namespace proxyd::routing
