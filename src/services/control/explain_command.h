#pragma once

#include <string>
#include <vector>

#include "services/control/json.h"

namespace proxyd::control {

// The request that `proxyctl explain` asks about, as it was typed.
struct ExplainCommand {
  static ExplainCommand from_json(const Json& details);
  Json to_json() const;

  std::string url;
  std::string method;  // empty for GET
  std::vector<std::string> fields;
  std::string from;      // empty to choose an address that suits the URL
  std::string listener;  // empty to choose by the URL's scheme and port
};

}  // namespace proxyd::control
