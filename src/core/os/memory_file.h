#pragma once

#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/os/fd.h"

// Anonymous in-memory files (memfd), which carry bytes across an exec.
namespace proxyd::os {

Result<Fd> memory_file_with(std::string_view bytes);
// The file is filled with zeros. Writing past `size` fails.
Result<Fd> memory_file_of_size(size_t size);
// Reads from the start of the file, whatever its current offset.
Result<std::string> read_whole(const Fd& file);

}  // namespace proxyd::os
