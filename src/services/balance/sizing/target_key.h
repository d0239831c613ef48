#pragma once

#include <string_view>

#include "services/balance/types.h"

namespace proxyd::balance {

// Leaves out each word of the target that has three or more digits, since that is usually an ID or a time.
TargetKey target_key_of(std::string_view method, std::string_view target);

}  // namespace proxyd::balance
