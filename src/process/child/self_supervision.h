#pragma once

#include "core/io/loop.h"
#include "core/ipc/member.h"
#include "core/os/process.h"
#include "process/child/self_watchdog.h"

namespace proxyd::child {

// Does the master's part in a segment that no master looks after: it has this process killed if it hangs, and
// clears the seats of those that have ended, so that their slots are freed.
class SelfSupervision : Pinned {
 public:
  SelfSupervision(io::Loop& loop, const ipc::Member& member) : loop_(loop), member_(member) {}

  // Only once no worker will be seated in this segment again.
  void start() {
    SelfWatchdog::start();
    clear_seats();
  }

 private:
  void clear_seats() {
    for (const ipc::Seat& seat : member_.roster().used_seats()) {
      const ipc::Owner owner = seat.owner;
      const pid_t pid = seat.pid;
      if (owner != ipc::Owner::none && pid > 0 && os::has_ended(pid))
        ipc::unseat_worker(member_.roster(), owner);
    }
    loop_.arm(timer_, std::chrono::milliseconds(250));
  }

  io::Loop& loop_;
  const ipc::Member& member_;
  Timer timer_{Callback::to<&SelfSupervision::clear_seats>(this)};
};

}  // namespace proxyd::child
