#pragma once

#include <optional>
#include <string>

#include "process/cmd/top/history.h"

// Formats numbers as short text. An unknown number is shown as a dash.
namespace proxyd::cmd::top {

enum class Alphabet : bool { ascii, unicode };

std::string as_count(std::optional<double> value);
std::string as_rate(std::optional<double> per_second);
std::string as_percent(std::optional<double> percent);
std::string as_bytes(std::optional<double> bytes);
std::string as_byte_rate(std::optional<double> per_second);
std::string as_time(std::optional<double> seconds);

// Returns the largest of the last `width` values.
double peak_of(const Series& series, size_t width);
// Draws exactly `width` columns, with the newest value on the right and `ceiling` at full height.
std::string sparkline(const Series& series, size_t width, double ceiling, Alphabet alphabet);

}  // namespace proxyd::cmd::top
