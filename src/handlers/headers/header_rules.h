#pragma once

#include <string>
#include <vector>

#include "request/template.h"
#include "request/template_schema.h"

namespace proxyd::headers {

struct HeaderValue {
  std::string name;
  request::Template value;
};

// The rules are applied in this order.
struct HeaderRules {
  std::vector<std::string> remove;
  std::vector<HeaderValue> set;
  std::vector<HeaderValue> add;
  std::vector<HeaderValue> on_success;  // like `set`, in responses below 400

  bool empty() const { return remove.empty() && set.empty() && add.empty() && on_success.empty(); }
};

struct Settings {
  HeaderRules request_headers;
  HeaderRules response_headers;
};

// These config types merge a route's rules into those inherited from `route_defaults`.
config::Type<HeaderRules> request_header_rules();
config::Type<HeaderRules> response_header_rules();

}  // namespace proxyd::headers
