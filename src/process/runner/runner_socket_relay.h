#pragma once

#include <memory>

#include "core/io/loop.h"
#include "core/os/shared_fd.h"

namespace proxyd::runner {

// Looks after the door of a daemon whose master has died. It finds out when the last worker or retired runner
// has gone, and until then can pass their links on to the next daemon.
class RunnerSocketRelay : Pinned {
 public:
  // This process must hold no outside end of the door. `on_deserted` comes from the loop.
  RunnerSocketRelay(io::Loop& loop, os::SharedFd inside, Callback on_deserted);

  // No process is left that could send a link.
  bool is_deserted() const { return !probe_.armed(); }
  void forward_to(os::SharedFd next_door);

 private:
  void probe();
  void forward_links();

  io::Loop& loop_;
  os::SharedFd inside_;
  os::SharedFd next_door_;
  Callback on_deserted_;
  std::unique_ptr<io::Watcher> watcher_;
  Timer probe_{Callback::to<&RunnerSocketRelay::probe>(this)};
};

}  // namespace proxyd::runner
