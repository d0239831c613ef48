#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "config/report.h"

namespace proxyd::config {

struct Screened {
  std::string text;
  std::unordered_map<uint32_t, int> shifts;  // by line: how many bytes longer mending made it
};

// Reports what the YAML parser would misread, explain badly or spend gigabytes on. Returns the file's text
// with its indentation mended, so that other mistakes are found in the same run, or nothing if it is unfit
// to parse.
std::optional<Screened> screen(Report& report, Position file);

}  // namespace proxyd::config
