#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/types.h"
#include "request/request.h"
#include "request/template.h"

namespace proxyd::rewrite {

// A route's `rewrite_location`, unless that is off.
struct LocationRules {
  struct Replacement {
    std::string from;  // the start of the URL, unless there is an expression
    std::optional<config::Pattern> regex;
    request::Template to;
  };

  // Changes the URLs in Location and Refresh. `prefix` is what the route has stripped from the request's
  // path.
  void apply(const request::Request& request, std::string_view prefix, http::Fields& fields) const;

  std::vector<Replacement> replacements;
};

config::Type<std::optional<LocationRules>> location_rules();

}  // namespace proxyd::rewrite
