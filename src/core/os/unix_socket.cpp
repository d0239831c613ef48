#include "core/os/unix_socket.h"

#include <sys/stat.h>

#include <cerrno>

#include "core/os/socket_address.h"

namespace proxyd::os {
namespace {

Error last_error() { return {describe_errno(errno), errno}; }

Fd new_socket() { return Fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

Result<> remove_if_stale(const std::string& path) {
  struct stat file {};
  if (::lstat(path.c_str(), &file) != 0) return {};
  if (!S_ISSOCK(file.st_mode)) return Error{"a file that is not a socket is in the way", EEXIST};
  const auto trial = connect_to_path(path);
  if (trial || trial.error().code == EAGAIN) return Error{describe_errno(EADDRINUSE), EADDRINUSE};
  if (trial.error().code != ECONNREFUSED) return trial.error();
  if (::unlink(path.c_str()) != 0) return last_error();
  return {};
}

}  // namespace

OwnedFile::OwnedFile(std::string path) {
  struct stat file {};
  if (::lstat(path.c_str(), &file) != 0) return;
  path_ = std::move(path);
  device_ = file.st_dev;
  inode_ = file.st_ino;
}

OwnedFile::~OwnedFile() {
  struct stat file {};
  if (path_.empty() || ::lstat(path_.c_str(), &file) != 0) return;
  if (file.st_dev == device_ && file.st_ino == inode_) ::unlink(path_.c_str());
}

Result<UnixListener> listen_on_path(const std::string& path, mode_t mode, int backlog) {
  const auto address = SocketAddress::from_path(path);
  if (!address) return address.error();
  if (auto removed = remove_if_stale(path); !removed) return removed.error();
  Fd socket = new_socket();
  if (!socket) return last_error();

  // The umask sets the mode, since a later chmod() would leave a race and could follow a symbolic link.
  const mode_t usual = ::umask(~mode & 0777);
  const int bound = ::bind(socket.get(), address->get(), address->size());
  ::umask(usual);
  if (bound != 0) return last_error();

  UnixListener listener{std::move(socket), OwnedFile(path)};
  if (::listen(listener.socket.get(), backlog) != 0) return last_error();
  return listener;
}

Result<Fd> connect_to_path(const std::string& path) {
  const auto address = SocketAddress::from_path(path);
  if (!address) return address.error();
  Fd socket = new_socket();
  if (!socket || ::connect(socket.get(), address->get(), address->size()) != 0) return last_error();
  return socket;
}

std::optional<ucred> peer_credentials(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
  return peer;
}

}  // namespace proxyd::os
