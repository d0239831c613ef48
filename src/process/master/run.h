#pragma once

#include <string>
#include <vector>

#include "process/master/procedure.h"

namespace proxyd::master {

// The life of the daemon, or of this build's part in it. Fails only if it cannot start. An upgrade runs the
// next build with the same `arguments`.
Result<> run(const ConfigSource& source, const std::vector<std::string>& arguments);

Result<ipc::Segment> make_shared_memory();

// Gives the warnings of a config that would be accepted. Binds nothing and writes nothing.
Result<std::vector<std::string>> check(const ConfigSource& source);

}  // namespace proxyd::master
