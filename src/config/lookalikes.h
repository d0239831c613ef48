#pragma once

#include <string_view>

#include "config/report.h"

// Finds characters in pasted text that look like ASCII, or are invisible.
namespace proxyd::config {

inline constexpr std::string_view kNoBreakSpace = "\u00A0";

// Returns advice about the first such character in `text`, or an empty string.
std::string_view lookalike_advice(std::string_view text);
// As lookalike_advice(), for invisible characters only.
std::string_view invisible_advice(std::string_view text);
// Whether the line opens a | or > block. The lines in a block are literal text, so any character is allowed.
bool opens_block_scalar(std::string_view line);
// Reports each lookalike that stands where YAML expects syntax, and returns whether it found any. It cannot
// recognise the inside of a multi-line quoted value, so use it only on a file that has failed to parse.
bool report_lookalike_syntax(Report& report, Position file);

}  // namespace proxyd::config
