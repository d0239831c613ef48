#pragma once

#include <string_view>

#include "base/units.h"

namespace proxyd::http {

// "Sun, 06 Nov 1994 08:49:37 GMT". The view lasts until this thread's next call.
std::string_view format_date(WallTime time);

}  // namespace proxyd::http
