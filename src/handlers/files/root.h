#pragma once

#include <sys/stat.h>

#include <span>
#include <string>
#include <string_view>

#include "core/os/fd.h"
#include "handlers/files/links.h"

namespace proxyd::files {

// The result of opening a path: a regular file, a folder, or an error.
struct OpenResult {
  int error = 0;  // ENOENT if the path is missing, hidden, outside the root, or a special file
  os::Fd fd;      // open for reading if is_file()
  struct stat status {};
  NotFoundReason reason = NotFoundReason::absent;  // set when error is ENOENT
  std::string target;                              // the resolved path, if there were symbolic links

  bool is_file() const { return error == 0 && S_ISREG(status.st_mode); }
  bool is_folder() const { return error == 0 && S_ISDIR(status.st_mode); }
};

// An open document root. It keeps the folder that the path named at construction, even if a deploy then
// switches a link. Every call blocks. Paths must be relative and pass is_servable().
class Root {
 public:
  // `walk` opens one path component at a time. `openat2` falls back to it where that system call fails.
  enum class Method : uint8_t { openat2, walk };

  explicit Root(const std::string& path, Method method = Method::openat2,
                std::span<const std::string> links_to = {});

  // Follows a symbolic link only if its target could be requested directly, under this root or a folder of
  // `links_to`, or is in the data folder of a Kubernetes volume.
  OpenResult open(const std::string& path) const;
  // Whether the name exists. This is cheaper than open(), which may still fail.
  bool has(const std::string& path) const;
  // Whether this process lacks permission to enter the root.
  bool is_forbidden() const;

 private:
  OpenResult open_without_links(const std::string& path) const;
  OpenResult open_by_walking(std::string_view path) const;
  OpenResult open_through_links(const std::string& path) const;
  OpenResult open_resolved(const ResolvedPath& resolved) const;

  const std::string& path_;
  Method method_;
  std::span<const std::string> links_to_;
  OpenResult folder_;
};

}  // namespace proxyd::files
