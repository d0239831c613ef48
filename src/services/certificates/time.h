#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "core/base/units.h"

namespace proxyd::certificates {

// These count milliseconds, since a certificate's dates can overflow nanoseconds.
using Period = std::chrono::milliseconds;
using Time = std::chrono::sys_time<Period>;

inline Time time_of(WallTime time) { return std::chrono::floor<Period>(time); }

// Formats like "2027-01-02T09:45:26Z".
std::string format_time(Time time);
// Parses RFC 3339, with any fraction and offset.
std::optional<Time> parse_time(std::string_view text);

// The form of a time in JSON that only proxyd reads. A number that is too large is clamped.
inline uint64_t to_number(Time time) { return std::max<int64_t>(time.time_since_epoch().count(), 0); }
inline Time from_number(uint64_t number) { return Time(Period(std::min(number, uint64_t{1} << 48U))); }

}  // namespace proxyd::certificates
