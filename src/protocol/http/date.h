#pragma once

#include <optional>
#include <string_view>

#include "core/base/arena.h"
#include "core/base/units.h"
#include "protocol/http/fields.h"

namespace proxyd::http {

// Formats like "Sun, 06 Nov 1994 08:49:37 GMT". The view is valid until this thread's next call.
std::string_view format_date(WallTime time);
// Use this overload for times other than the present, since the first one caches the current second.
std::string_view format_date(std::chrono::sys_seconds time, Arena& arena);

// Adds a Date field, unless there is one. Its value lasts as that of format_date() does.
inline void add_date(Fields& fields, WallTime now) {
  if (fields.find(FieldId::date) == nullptr) fields.add({"Date", format_date(now), FieldId::date});
}

// Any of the three forms in RFC 9110, section 5.6.7.
std::optional<std::chrono::sys_seconds> parse_date(std::string_view text);

}  // namespace proxyd::http
