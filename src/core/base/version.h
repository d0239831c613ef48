#pragma once

#include <string_view>

namespace proxyd {

// The version of this build, such as "1.2.3".
std::string_view version();

}  // namespace proxyd
