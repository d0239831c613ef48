#pragma once

#include <optional>
#include <string>

#include "config/report.h"

namespace proxyd::config {

// Reports what the YAML parser would misread, explain badly or spend gigabytes on. Returns the file's text
// with its indentation mended, so that other mistakes are found in the same run, or nothing if it is unfit
// to parse.
std::optional<std::string> screen(Report& report, Position file);

}  // namespace proxyd::config
