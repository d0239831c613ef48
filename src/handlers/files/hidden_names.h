#pragma once

#include <span>
#include <string>
#include <string_view>

// The names that are kept from clients.
namespace proxyd::files {

// False for a path with a dotfile, a dot segment, a backslash, a NUL or an over-long name.
bool is_servable(std::string_view path);

// Whether a file's name is that of a PHP script, or of a backup or archive of one. `typed` has the extensions
// that `mime_types` names, which are served whatever they are.
bool is_php_source(std::string_view path, std::span<const std::string> configured_extensions);

}  // namespace proxyd::files
