#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"
#include "core/os/unix_socket.h"

namespace proxyd::runner {

// Tells a runner whose master has died that a new daemon wants its SQLite stores. The old runner listens on a
// Unix socket in the jobs folder, and the new runner sends the client end of its runner socket there. Each
// side therefore talks only to a process that could open the stores anyway.
class StoreHandoff final : Pinned, io::AcceptHandler {
 public:
  using OnClaimed = std::function<void(os::SharedFd runner_socket_client)>;

  // Called by the new runner. It does nothing unless an old runner is listening.
  static void claim(const os::Fd& jobs_dir, const os::Fd& runner_socket_client);

  // `on_claimed` is called at most once. If the socket cannot be created, a new runner must wait for this one
  // to exit.
  StoreHandoff(io::Loop& loop, os::SharedFd jobs_dir, OnClaimed on_claimed);
  ~StoreHandoff() = default;

 private:
  void on_accepted(os::Fd socket) override;
  void on_accept_failed(int error) override;
  void receive_runner_socket();

  io::Loop& loop_;
  os::SharedFd jobs_dir_;  // the path of `file_` goes through this descriptor
  OnClaimed on_claimed_;
  os::Fd listener_;
  std::optional<os::OwnedFile> file_;
  std::unique_ptr<io::Acceptor> acceptor_;
  os::Fd claimant_;
  std::unique_ptr<io::Watcher> watcher_;
};

}  // namespace proxyd::runner
