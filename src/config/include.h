#pragma once

#include "config/report.h"
#include "config/tree.h"

namespace proxyd::config {

// Reads the files that `root` includes, and merges what they add into it.
void merge_includes(Node& root, const std::string& folder, Report& report);

}  // namespace proxyd::config
