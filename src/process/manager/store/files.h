#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/base/result.h"
#include "core/os/shared_fd.h"

namespace proxyd::manager {

// The files in the certificates' folder. Paths are relative to it, and every call may block.
class Files {
 public:
  // `path` is only for messages. With a null `folder`, every call fails.
  Files(os::SharedFd folder, std::string path) : folder_(std::move(folder)), path_(std::move(path)) {}

  // Makes this the only process that writes here, for as long as the object lives.
  Result<> lock();
  // Returns nothing if there is no such file. One that is too large, or is not a regular file, reads as
  // empty.
  Result<std::optional<std::string>> read(const std::string& file) const;
  // Replaces the file in one step, and returns once that is on disk. It makes any missing folders.
  Result<> write(const std::string& file, std::string_view bytes) const;
  // Renames a file that cannot be used, and logs `why`.
  Result<> set_aside(const std::string& file, std::string_view why) const;
  // The names at the top level.
  std::vector<std::string> list() const;
  std::string full_path(std::string_view file) const;

 private:
  int folder() const { return folder_ ? folder_->get() : -1; }
  Result<os::Fd> open_or_make_folder(const std::string& inner) const;
  Error failure(std::string_view verb, std::string_view file) const;

  os::SharedFd folder_;
  std::string path_;
  os::Fd lock_;
};

}  // namespace proxyd::manager
