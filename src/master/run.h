#pragma once

#include <string>
#include <vector>

#include "master/reloader.h"

namespace proxyd::master {

// The whole life of the daemon. Fails only if it cannot start.
Result<> run(const ConfigSource& source);

// Gives the warnings of a config that would be accepted. Binds nothing and writes nothing.
Result<std::vector<std::string>> check(const ConfigSource& source);

}  // namespace proxyd::master
