#pragma once

#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/base/units.h"

// Parses numbers with units, as people type them. An error's message completes a sentence that starts with
// the quoted input.
namespace proxyd::config {

// "250ms", "10 s", "1.5h", "1m30s", "10 seconds"; a bare number is seconds. Always under kForever.
Result<Duration> parse_duration(std::string_view text);
// "512", "64KiB", "10MB" (decimal), "10m" (binary, as in nginx). Always under ByteSize::unlimited().
Result<ByteSize> parse_size(std::string_view text);

// These use the largest unit that gives a whole number.
std::string format_duration(Duration duration);
std::string format_size(ByteSize size);

}  // namespace proxyd::config
