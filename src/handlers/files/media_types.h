#pragma once

#include <string_view>

#include "core/base/arena.h"
#include "handlers/files/settings.h"

namespace proxyd::files {

// Returns the Content-Type for a path's extension. A text type without parameters gets `charset=utf-8`.
std::string_view media_type_of(std::string_view path, const Files& settings, Arena& arena);

// `extension` must be in lower case.
bool has_built_in_type(std::string_view extension);

}  // namespace proxyd::files
