#pragma once

#include <string>
#include <string_view>

#include "core/base/result.h"
#include "core/os/fd.h"

// Files with no name and no disk, which carry bytes across an exec.
namespace proxyd::os {

Result<Fd> memory_file_with(std::string_view bytes);
// Full of zeros. Writing past `size` fails.
Result<Fd> memory_file_of_size(size_t size);
// From its start, wherever its offset is.
Result<std::string> read_whole(const Fd& file);

}  // namespace proxyd::os
