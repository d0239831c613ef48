#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/pattern.h"
#include "core/base/result.h"
#include "protocol/http/fields.h"

namespace proxyd::cors {

// One entry of `origins`.
struct OriginRule {
  // `text` is an origin, one with a wildcard such as https://*.example.com, "~expression", "*" or "null".
  static Result<OriginRule> parse(std::string_view text);

  bool accepts(std::string_view origin) const;
  bool accepts_all() const { return start == "*"; }

  std::string start;  // the whole origin as a browser writes it, or what comes before the wildcard
  std::string end;    // what follows the wildcard
  std::optional<config::Pattern> regex;
};

// A route's `cors`. The lists of names are joined as a field's value.
struct Policy {
  bool accepts(std::string_view origin) const;
  // These replace the CORS fields of `response`. `request` is the client's fields.
  void answer_preflight(const http::Fields& request, http::Fields& response) const;
  void mark_response(const http::Fields& request, http::Fields& response) const;

  std::vector<OriginRule> origins;
  std::optional<std::string> methods;  // if unset, the one that a preflight asks for
  std::optional<std::string> headers;  // if unset, those that a preflight asks for
  std::optional<std::string> expose;   // if unset, the backend's own
  bool credentials = false;
  Duration max_age{};
};

}  // namespace proxyd::cors
