#pragma once

#include <span>
#include <string>

#include "handlers/files/not_found.h"

namespace proxyd::files {

// Where a path ends once its links are followed.
struct ResolvedPath {
  int error = 0;
  NotFoundReason reason = NotFoundReason::absent;  // for ENOENT
  const std::string* folder = nullptr;             // the root, or one of `links_to`
  std::string path;                                // under that folder; after an error, absolute or empty

  bool operator==(const ResolvedPath&) const = default;
};

// Blocks. Each link on the way must itself end under `root` or one of `links_to`, at no hidden name. So the
// client's own names are never looked up anywhere else. `path` is relative and servable.
ResolvedPath follow_links(const std::string& root, std::span<const std::string> links_to,
                          std::string_view path);

}  // namespace proxyd::files
