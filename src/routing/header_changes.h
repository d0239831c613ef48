#pragma once

#include "routing/variables.h"

namespace proxyd::routing {

// A route's header rules, with their variables filled in before anything has changed the request.
class HeaderChanges {
 public:
  HeaderChanges() = default;
  // `rules` lasts for as long as this and the changed heads are used.
  HeaderChanges(const config::HeaderRules& rules, const Facts& facts);

  // A copy in the same arena if anything changes, since logs and compression need what the client sent.
  const http::RequestHead& applied_to(const http::RequestHead& request) const;
  void apply_to(http::ResponseHead& response) const;

 private:
  void apply(http::Fields& fields, bool is_success) const;

  const config::HeaderRules* rules_ = nullptr;  // null if there are none
  const std::string_view* values_ = nullptr;    // of set, add and on_success in turn; in the request's arena
};

}  // namespace proxyd::routing
