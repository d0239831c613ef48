#pragma once

#include <string>
#include <vector>

#include "services/control/json.h"

namespace proxyd::control {

using Row = std::vector<std::string>;

// The first `text_columns` columns are aligned left, and the rest are aligned right.
std::string tabulate(const std::vector<Row>& rows, size_t text_columns);
// Formats an age in its two largest units, such as 3m20s. Null gives a dash.
std::string age_of(const Json& milliseconds);

}  // namespace proxyd::control
