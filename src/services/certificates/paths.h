#pragma once

#include <string>
#include <string_view>

#include "core/base/text.h"

// The paths that both the certificate manager and the master know.
namespace proxyd::certificates {

inline constexpr std::string_view kFolderName = "certificates";  // in `state_dir`
// The next three are in that folder. Files are written one at a time, so one temporary name will do.
inline constexpr const char* kUnfinishedFile = ".unfinished";
inline constexpr const char* kFormatFile = "format.json";
inline constexpr std::string_view kLocalRootFile = "local/root.pem";

inline std::string folder_in(std::string_view state_dir) { return concat(state_dir, '/', kFolderName); }

}  // namespace proxyd::certificates
