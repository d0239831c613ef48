#pragma once

#include <string>
#include <vector>

#include "services/control/json.h"

namespace proxyd::control {

using Row = std::vector<std::string>;

// The first `text_columns` are set to the left, and the figures after them to the right.
std::string tabulate(const std::vector<Row>& rows, size_t text_columns);
// To the second, in its two largest units. Null is a dash.
std::string age_of(const Json& milliseconds);

}  // namespace proxyd::control
