#pragma once

#include "core/io/loop.h"
#include "core/ipc/local_worker.h"

namespace proxyd::child {

// Increments this process's heartbeat counter, which shows the watchdog that the loop is running.
class Heartbeat : Pinned {
 public:
  Heartbeat(io::Loop& loop, ipc::LocalWorker& local_worker) : loop_(loop), local_worker_(local_worker) {
    beat();
  }

 private:
  void beat() {
    ipc::single_writer_add(local_worker_.entry().heartbeats);
    // Another worker may have been killed between setting wake_pending and sending the signal.
    if (local_worker_.entry().wake_pending) local_worker_.handle_wake_up();
    loop_.arm(timer_, std::chrono::milliseconds(500));
  }

  io::Loop& loop_;
  ipc::LocalWorker& local_worker_;
  Timer timer_{Callback::to<&Heartbeat::beat>(this)};
};

}  // namespace proxyd::child
