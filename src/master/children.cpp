#include "master/children.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "os/process.h"

namespace proxyd::master {

Result<WorkerPtr> Children::start_worker(const control::WorkerLaunch& launch) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_error("cannot make a channel for a worker", errno);
  }
  os::Fd ours(ends[0]);
  const os::Fd theirs(ends[1]);
  const auto pid = os::spawn_self(launch.to_arguments(), theirs.get());
  if (!pid) return pid.error();
  return workers_.emplace_back(std::make_shared<WorkerProcess>(loop_, *pid, std::move(ours), changed_));
}

void Children::reap() {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    const auto found = std::find_if(workers_.begin(), workers_.end(),
                                    [pid](const WorkerPtr& worker) { return worker->pid() == pid; });
    if (found == workers_.end()) continue;
    (*found)->on_reaped(status);
    workers_.erase(found);
    loop_.defer(changed_);
  }
}

}  // namespace proxyd::master
