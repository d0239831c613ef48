#pragma once

#include <optional>
#include <string>

#include "config/report.h"

namespace proxyd::config {

// Reports what yaml-cpp would misread, explain badly or spend gigabytes on, and then returns nothing.
// Otherwise it returns the text to parse. That is the file's text, less any tabs that indent blank lines and
// comments, which YAML allows but yaml-cpp refuses.
std::optional<std::string> precheck(Report& report, Position file);

}  // namespace proxyd::config
