#pragma once

#include "core/io/loop.h"
#include "core/ipc/local_worker.h"
#include "core/os/process.h"
#include "process/child/self_watchdog.h"

namespace proxyd::child {

// Supervises a segment that no master watches. It kills this process if it hangs, and clears the entries of
// exited workers, so that their backend slots are freed.
class SelfSupervision : Pinned {
 public:
  SelfSupervision(io::Loop& loop, const ipc::LocalWorker& local_worker)
      : loop_(loop), local_worker_(local_worker) {}

  // Call this only when no more workers will be registered in this segment.
  void start() {
    SelfWatchdog::start();
    clear_exited_workers();
  }

 private:
  void clear_exited_workers() {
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
  Timer timer_{Callback::to<&SelfSupervision::clear_exited_workers>(this)};
};

}  // namespace proxyd::child
