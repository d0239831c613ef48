#pragma once

#include "config/types.h"

// The kinds of value that only routes have.
namespace proxyd::config {

Type<std::string> text();
Type<std::string> host_pattern();
Type<std::string> path_prefix();
Type<std::string> exact_path();
Type<Pattern> pattern();
Type<std::vector<std::string>> methods();

}  // namespace proxyd::config
