#pragma once

#include <string>

#include "services/control/commands.h"

namespace proxyd::control {

// Sends `request` to the daemon at `socket_path`, and blocks until the reply. For a command that ends the
// daemon, it blocks until the process has exited.
Result<Json> run_command(const std::string& socket_path, const Request& request);

}  // namespace proxyd::control
