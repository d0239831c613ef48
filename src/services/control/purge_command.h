#pragma once

#include <string>

#include "services/control/json.h"

namespace proxyd::control {

// What `proxyctl cache purge` names, as it was typed. The command's result has the same fields.
struct PurgeCommand {
  // Even with every byte escaped, this much fits in a request.
  static constexpr size_t kLongestValue = 8000;

  static PurgeCommand from_json(const Json& details);
  Json to_json() const;
  // Completes a sentence such as "purged from the cache: ".
  std::string describe() const;

  std::string kind;   // url, prefix, tag or all
  std::string value;  // empty for all
};

}  // namespace proxyd::control
