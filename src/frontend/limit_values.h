#pragma once

#include <string>
#include <string_view>

#include "config/config.h"

namespace proxyd::frontend {

// Where a request's limits come from. Any may be null.
struct LimitSources {
  const config::Config* config = nullptr;
  const config::Route* route = nullptr;
  const config::JobQueue* queue = nullptr;
};

// The value of the limit on clients that a fault names as its setting, for the error log. Empty for any other
// setting, and for a limit that is off.
std::string value_of_limit(std::string_view setting, const LimitSources& sources);

}  // namespace proxyd::frontend
