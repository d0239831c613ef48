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
  // ENOENT if the path is missing, hidden, outside the root, or a special file. EWOULDBLOCK if a Root that
  // must not block cannot tell.
  int error = 0;
  os::Fd fd;  // open for reading if is_file()
  struct stat status {};
  NotFoundReason reason = NotFoundReason::absent;  // set when error is ENOENT
  std::string target;                              // the resolved path, if there were symbolic links

  bool is_file() const { return error == 0 && S_ISREG(status.st_mode); }
  bool is_folder() const { return error == 0 && S_ISDIR(status.st_mode); }
};

// An open document root. It keeps the folder that the path named at construction, even if a deploy then
// switches a link. Paths must be relative and pass is_servable().
class Root {
 public:
  enum class Method : uint8_t {
    openat2,  // falls back to `walk` where that system call fails
    walk,     // opens one path component at a time
    // Uses only what the kernel has cached, and crosses no mount point or link under the root. The other
    // methods block, and so does this one unless the root is_on_local_file_system().
    cached,
  };

  // With `locate`, a file need not be readable, and its descriptor cannot be read.
  enum class Access : bool { read, locate };

  explicit Root(const std::string& path, Method method = Method::openat2,
                std::span<const std::string> links_to = {}, Access access = Access::read);

  // Follows a symbolic link only if its target could be requested directly, under this root or a folder of
  // `links_to`, or is in the data folder of a Kubernetes volume.
  OpenResult open(const std::string& path) const;
  // Returns 0 if the name exists, or else an errno. This is cheaper than open(), which may still fail.
  int probe(const std::string& path) const;
  // Whether this process lacks permission to enter the root.
  bool is_forbidden() const;
  // With Access::locate, the root's path without links. It may be empty if the path has none.
  const std::string& real_path() const { return real_path_; }
  // The root itself.
  const OpenResult& folder() const { return folder_; }

 private:
  int file_flags() const;
  OpenResult open_without_links(const std::string& path) const;
  OpenResult open_by_walking(std::string_view path) const;
  OpenResult open_through_links(const std::string& path) const;
  OpenResult open_resolved(const ResolvedPath& resolved) const;

  const std::string& path_;
  Method method_;
  Access access_;
  std::span<const std::string> links_to_;
  OpenResult folder_;
  std::string real_path_;
};

}  // namespace proxyd::files
