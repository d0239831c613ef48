#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include <optional>
#include <string>

#include "core/base/result.h"
#include "core/os/fd.h"

namespace proxyd::os {

// Removes a file on destruction, unless another file has taken its name.
class OwnedFile {
 public:
  OwnedFile() = default;
  explicit OwnedFile(std::string path);
  OwnedFile(std::string path, dev_t device, ino_t inode)
      : path_(std::move(path)), device_(device), inode_(inode) {}
  OwnedFile(OwnedFile&& other) noexcept
      : path_(std::exchange(other.path_, {})), device_(other.device_), inode_(other.inode_) {}
  OwnedFile& operator=(OwnedFile&&) = delete;
  ~OwnedFile();

  const std::string& path() const { return path_; }
  dev_t device() const { return device_; }
  ino_t inode() const { return inode_; }

 private:
  std::string path_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

struct UnixListener {
  Fd socket;
  OwnedFile file;
};

// Returns a non-blocking listener. A stale socket at `path` is replaced, but any other file is an error. Only
// a single-threaded process may call this, since it changes the umask for a moment.
Result<UnixListener> listen_on_path(const std::string& path, mode_t mode, int backlog);
// Connects without blocking. A full backlog gives EAGAIN.
Result<Fd> connect_to_path(const std::string& path);
std::optional<ucred> peer_credentials(int socket);

}  // namespace proxyd::os
