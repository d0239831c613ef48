#pragma once

#include <string>

#include "services/control/commands.h"

namespace proxyd::control {

// Has the daemon at `socket_path` run `request`, and blocks until it has. For a command that ends the daemon,
// that is when its process has gone.
Result<Json> run_command(const std::string& socket_path, const Request& request);

}  // namespace proxyd::control
