#pragma once

#include "config/types.h"

namespace proxyd::config {

// Each merges, by name, into the rules that are already there.
Type<HeaderRules> request_header_rules();
Type<HeaderRules> response_header_rules();

}  // namespace proxyd::config
