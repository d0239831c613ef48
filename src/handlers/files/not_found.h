#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace proxyd::files {

// Why a path counts as missing. Only the operator is told.
enum class NotFoundReason : uint8_t {
  absent,
  hidden_name,
  php_source,
  special_file,
  no_index,
  no_root,
  broken_link,
  link_to_hidden_name,
  link_outside_root,
};

// A path that was tried, and gave no file.
struct TriedPath {
  std::string path;  // absolute
  NotFoundReason reason = NotFoundReason::absent;
  bool is_missing = true;  // false where an error stood in the way, which the fault names
  std::string target;      // where a link that may not be followed leads
};

// For the error log, with the client's text escaped.
std::string describe(std::span<const TriedPath> tried_paths);

}  // namespace proxyd::files
