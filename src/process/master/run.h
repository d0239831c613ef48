#pragma once

#include <string>
#include <vector>

#include "process/master/procedure.h"

namespace proxyd::master {

// The main function of the master, at a first start or after an exec. Fails only if the daemon cannot start.
// An upgrade runs the next build with the same `arguments`.
Result<> run(const ConfigSource& source, const std::vector<std::string>& arguments);

Result<ipc::Segment> make_shared_memory();

// Validates the config, and returns its warnings. Binds nothing and writes nothing.
Result<std::vector<std::string>> check(const ConfigSource& source);

}  // namespace proxyd::master
