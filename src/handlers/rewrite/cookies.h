#pragma once

#include <string>
#include <utility>
#include <vector>

#include "config/types.h"
#include "request/request.h"
#include "request/template.h"

namespace proxyd::rewrite {

// A route's `cookies`.
struct CookieRules {
  using Replacements = std::vector<std::pair<std::string, request::Template>>;

  bool empty() const { return paths.empty() && domains.empty() && flags.empty(); }
  // Returns the new value of a Set-Cookie field.
  std::string_view apply(const request::Request& request, std::string_view cookie) const;

  Replacements paths;              // from a path with no slash at its end
  Replacements domains;            // from a domain in lower case with no dot at its start
  std::vector<std::string> flags;  // attributes, as they are sent
};

config::Type<CookieRules> cookie_rules();

}  // namespace proxyd::rewrite
