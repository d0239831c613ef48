#pragma once

#include <memory>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"

namespace proxyd::runner {

// Watches the runner socket of a daemon whose master has died. It detects when the last worker or retired
// runner has exited, and until then can forward their connections to the next daemon.
class RunnerSocketRelay : Pinned {
 public:
  // This process must not hold the socket's client end. `on_clients_gone` is called from the loop.
  RunnerSocketRelay(io::Loop& loop, os::SharedFd server_end, Callback on_clients_gone);

  // True once no process is left that could connect.
  bool are_clients_gone() const { return !check_timer_.armed(); }
  void forward_to(os::SharedFd next_socket);

 private:
  void check_for_clients();
  void forward_connections();

  io::Loop& loop_;
  os::SharedFd server_end_;
  os::SharedFd next_socket_;
  Callback on_clients_gone_;
  std::unique_ptr<io::Watcher> watcher_;
  Timer check_timer_{Callback::to<&RunnerSocketRelay::check_for_clients>(this)};
};

}  // namespace proxyd::runner
