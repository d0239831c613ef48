#pragma once

#include "config/report.h"
#include "config/tree.h"

namespace proxyd::config {

// Parses a file that `report` holds. Returns null if a mistake stopped the parser. Lesser mistakes, such as
// a repeated key, are reported and leave a tree.
NodePtr parse_yaml(Report& report, Position file);

}  // namespace proxyd::config
