#pragma once

#include <sys/stat.h>

#include <span>
#include <string>
#include <string_view>

#include "core/os/fd.h"
#include "handlers/files/links.h"

namespace proxyd::files {

// A regular file, a folder, or an error.
struct OpenResult {
  int error = 0;  // ENOENT for whatever is missing, hidden, outside the root, or of another kind
  os::Fd fd;      // can be read if it is a file
  struct stat status {};
  NotFoundReason reason = NotFoundReason::absent;  // for ENOENT
  std::string target;                              // where links led, if there were any

  bool is_file() const { return error == 0 && S_ISREG(status.st_mode); }
  bool is_folder() const { return error == 0 && S_ISDIR(status.st_mode); }
};

// The folder that a root's path names at this moment. Every call blocks. Paths are relative and servable.
class Root {
 public:
  // `by_steps` does without openat2, as happens anyway where that is missing.
  enum class Method : uint8_t { openat2, walk };

  explicit Root(const std::string& path, Method method = Method::openat2,
                std::span<const std::string> links_to = {});

  // Follows links only to what a request could name directly, here or under one of `links_to`, and into a
  // Kubernetes volume's data.
  OpenResult open(const std::string& path) const;
  // Cheaper than open(), and no promise that it would succeed.
  bool has(const std::string& path) const;
  // This user may not enter it.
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
