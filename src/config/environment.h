#pragma once

#include <string>
#include <string_view>

#include "core/base/result.h"

// Everything that a config takes from the process that loads it.
namespace proxyd::config {

inline constexpr std::string_view kReferenceOpening = "${env:";

// Returns the length of the ${env:…} that `text` starts with, or 0 if there is none.
size_t reference_size(std::string_view text);

// Replaces ${env:NAME} and ${env:NAME:-default}. Any other use of $ stays as it is.
Result<std::string> expand_environment(std::string_view text);

std::string default_state_dir();
Result<std::string> working_folder();

}  // namespace proxyd::config
