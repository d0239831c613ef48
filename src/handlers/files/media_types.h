#pragma once

#include <string_view>

#include "core/base/arena.h"
#include "handlers/files/settings.h"

namespace proxyd::files {

// The Content-Type for a path, by its extension. Text is taken to be UTF-8 unless its type has parameters.
std::string_view media_type_of(std::string_view path, const Files& settings, Arena& arena);

// `extension` is in lower case.
bool has_built_in_type(std::string_view extension);

}  // namespace proxyd::files
