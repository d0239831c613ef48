#pragma once

#include "core/io/loop.h"
#include "core/ipc/local_worker.h"

namespace proxyd::child {

// Shows the master that the loop is turning.
class Heartbeat : Pinned {
 public:
  Heartbeat(io::Loop& loop, ipc::LocalWorker& local_worker) : loop_(loop), local_worker_(local_worker) {
    beat();
  }

 private:
  void beat() {
    ipc::single_writer_add(local_worker_.entry().heartbeats);
    // A worker can be killed between marking the bell and ringing it.
    if (local_worker_.entry().wake_pending) local_worker_.handle_wake_up();
    loop_.arm(timer_, std::chrono::milliseconds(500));
  }

  io::Loop& loop_;
  ipc::LocalWorker& local_worker_;
  Timer timer_{Callback::to<&Heartbeat::beat>(this)};
};

}  // namespace proxyd::child
