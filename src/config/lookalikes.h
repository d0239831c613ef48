#pragma once

#include <string_view>

#include "config/report.h"

// Characters that come with pasted text, and pass for ASCII or for nothing.
namespace proxyd::config {

inline constexpr std::string_view kNoBreakSpace = "\u00A0";

// Advice about the first such character in `text`; empty if it has none.
std::string_view lookalike_advice(std::string_view text);
// The same, for those that cannot be seen at all.
std::string_view invisible_advice(std::string_view text);
// The lines under such a line are text, in which any character is meant as it stands.
bool opens_block_scalar(std::string_view line);
// Reports each that stands where YAML wants its own syntax, and returns whether there was any. It cannot tell
// the inside of a long quoted value, so it is only for a file that has failed to parse.
bool report_lookalike_syntax(Report& report, Position file);

}  // namespace proxyd::config
