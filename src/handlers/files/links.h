#pragma once

#include <span>
#include <string>

#include "handlers/files/not_found.h"

namespace proxyd::files {

// The result of following the symbolic links in a path.
struct ResolvedPath {
  int error = 0;
  NotFoundReason reason = NotFoundReason::absent;  // set when error is ENOENT
  const std::string* folder = nullptr;             // the root, or one of `links_to`
  std::string path;                                // relative to `folder`; after an error, absolute or empty

  bool operator==(const ResolvedPath&) const = default;
};

// Resolves the symbolic links in `path`, which must be relative and pass is_servable(). This call blocks.
// Each link must point under `root` or a folder of `links_to`, and not at a hidden name, so a name from the
// client is never looked up outside those folders.
ResolvedPath follow_links(const std::string& root, std::span<const std::string> links_to,
                          std::string_view path);

}  // namespace proxyd::files
