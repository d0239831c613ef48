#pragma once

#include <string>

#include "core/base/result.h"
#include "services/control/explain_command.h"

namespace proxyd::cmd {

// Explains a request by the config in `path`, with no daemon. The config's warnings are in the result.
Result<Json> explain_by_file(const std::string& path, const control::ExplainCommand& command);

}  // namespace proxyd::cmd
