#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"
#include "core/os/unix_socket.h"

namespace proxyd::runner {

// How a runner whose master has died learns that a new daemon wants its SQLite stores. It listens on a socket
// in the jobs folder, and the new runner sends its own door there. So each side talks only to a process that
// could open the stores anyway.
class StoreHandoff final : Pinned, io::AcceptHandler {
 public:
  using OnClaimed = std::function<void(os::SharedFd runner_socket_client)>;

  // The new runner's side. It does nothing unless a runner is listening.
  static void claim(const os::Fd& jobs_dir, const os::Fd& runner_socket_client);

  // `on_claimed` comes at most once. If the socket cannot be had, a new runner waits for this one to exit.
  StoreHandoff(io::Loop& loop, os::SharedFd jobs_dir, OnClaimed on_claimed);
  ~StoreHandoff() = default;

 private:
  void on_accepted(os::Fd socket) override;
  void on_accept_failed(int error) override;
  void receive_door();

  io::Loop& loop_;
  os::SharedFd jobs_dir_;  // the path of `file_` goes through it
  OnClaimed on_claimed_;
  os::Fd listener_;
  std::optional<os::OwnedFile> file_;
  std::unique_ptr<io::Acceptor> acceptor_;
  os::Fd claimant_;
  std::unique_ptr<io::Watcher> watcher_;
};

}  // namespace proxyd::runner
