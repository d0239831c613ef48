#pragma once

#include "core/io/loop.h"
#include "core/ipc/local_worker.h"
#include "core/os/process.h"
#include "process/child/self_watchdog.h"

namespace proxyd::child {

// Does the master's part in a segment that no master looks after: it has this process killed if it hangs, and
// clears the seats of those that have ended, so that their slots are freed.
class SelfSupervision : Pinned {
 public:
  SelfSupervision(io::Loop& loop, const ipc::LocalWorker& local_worker)
      : loop_(loop), local_worker_(local_worker) {}

  // Only once no worker will be seated in this segment again.
  void start() {
    SelfWatchdog::start();
    clear_seats();
  }

 private:
  void clear_seats() {
    for (const ipc::WorkerEntry& entry : local_worker_.worker_table().used_entries()) {
      const ipc::WorkerId worker_id = entry.id;
      const pid_t pid = entry.pid;
      if (worker_id != ipc::WorkerId::none && pid > 0 && os::has_ended(pid))
        ipc::unregister_worker(local_worker_.worker_table(), worker_id);
    }
    loop_.arm(timer_, std::chrono::milliseconds(250));
  }

  io::Loop& loop_;
  const ipc::LocalWorker& local_worker_;
  Timer timer_{Callback::to<&SelfSupervision::clear_seats>(this)};
};

}  // namespace proxyd::child
