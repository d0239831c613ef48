#pragma once

#include <array>
#include <cstddef>
#include <ctime>
#include <string>
#include <string_view>

#include "core/base/units.h"

// The bytes of bodies, and the static files that proxyd serves.
namespace proxyd::sim {

// Random bytes, of which half compress well. Each body and each file is a view of them at a different offset.
std::string_view noise();

// There is one file of each size. Several lie on either side of a size at which proxyd changes its method.
inline constexpr auto kFileSizes =
    std::to_array<size_t>({0, 1, 17, 40, 255, 256, 900, 2'000, 4 * kKiB, 4 * kKiB + 1, 16 * kKiB + 1, 30'000,
                           64 * kKiB, 64 * kKiB + 1, 70'000, 150'000, 300'000});
// The routes that serve files. Each is a folder of the root, and holds all the files.
inline constexpr std::string_view kFilesOnly = "/files";
inline constexpr std::string_view kFilesOrBuffered = "/files-or-buffered";
inline constexpr std::string_view kFilesOrStreamed = "/files-or-streamed";
// The modification time of every file. The stand-ins for system calls recognise the files by it.
inline constexpr time_t kFileTime = 1'000'000'007;

std::string file_name(size_t size);
std::string_view file_content(size_t size);
// A folder beside the executable. The first call writes the files.
const std::string& file_root();

}  // namespace proxyd::sim
