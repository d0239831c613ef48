#pragma once

#include <string>

#include "core/base/result.h"
#include "services/control/commands.h"

namespace proxyd::cmd::top {

// Shows the daemon's answers to `request` until the user quits. It fails only at the start. If the daemon
// goes away later, it waits for the daemon to return.
Result<> run(const std::string& socket_path, const control::Request& request);

}  // namespace proxyd::cmd::top
