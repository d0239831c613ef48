#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace proxyd::files {

// Why a path is treated as missing. The reason goes to the error log, and never to the client.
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

// A path that a lookup tried without finding a file to serve.
struct TriedPath {
  std::string path;  // absolute
  NotFoundReason reason = NotFoundReason::absent;
  bool is_missing = true;  // false if the open failed with another error, which the fault names
  std::string target;      // the target of a link that may not be followed
};

// Lists the paths and their reasons for the error log. Text from the client is escaped.
std::string describe(std::span<const TriedPath> tried_paths);

}  // namespace proxyd::files
