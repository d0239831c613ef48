#pragma once

#include <span>
#include <string>
#include <string_view>

// These functions decide which file names are never served.
namespace proxyd::files {

// Returns false for a path with a dotfile, a dot segment, a backslash, a NUL or a name that is too long.
bool is_servable(std::string_view path);

// Whether the file is named like a PHP script, or like a backup or archive of one. `configured_extensions`
// holds the keys of `mime_types`. The operator has chosen to serve those, even if they are PHP extensions.
bool is_php_source(std::string_view path, std::span<const std::string> configured_extensions);

// The same for extensions that mean PHP only on a PHP site, such as .inc.
bool is_php_include(std::string_view path);

}  // namespace proxyd::files
