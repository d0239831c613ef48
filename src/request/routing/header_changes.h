#pragma once

#include "request/routing/variables.h"

namespace proxyd::routing {

// A route's header rules, with their variables filled in before anything has changed the request.
class HeaderChanges {
 public:
  HeaderChanges() = default;
  // `rules` lasts until release_rules(), or for as long as this and the changed heads are used.
  HeaderChanges(const config::HeaderRules& rules, const Facts& facts);

  // A copy in the same arena if anything changes, since logs and compression need what the client sent.
  const http::RequestHead& applied_to(const http::RequestHead& request) const;
  void apply_to(http::ResponseHead& response) const;
  // Without those that the rules set or remove, since some peers merge trailers into the head.
  const http::Fields& screened(const http::Fields& trailers) const;
  // If there were any, no trailer passes from here on.
  void release_rules() { rules_ = nullptr; }

 private:
  void apply(http::Fields& fields, bool is_success) const;
  void hide_ruled(http::Fields& fields) const;

  bool has_rules_ = false;
  const config::HeaderRules* rules_ = nullptr;  // null if there are none, or no longer
  const std::string_view* values_ = nullptr;    // of set, add and on_success in turn; in the request's arena
};

}  // namespace proxyd::routing
