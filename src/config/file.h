#pragma once

#include <string>
#include <string_view>

#include "core/base/result.h"

namespace proxyd::config {

// Reads a regular file, up to just past kMaxFileBytes. Other kinds of file are refused: they could
// block or never end, and a reload could not read them again.
// Error messages use `name` in place of the path, if it is given.
Result<std::string> read_file(const std::string& path, std::string_view name = {});

// Converts a file's bytes to UTF-8 with no byte order mark and with LF line ends.
std::string decode_text(std::string_view bytes);

}  // namespace proxyd::config
