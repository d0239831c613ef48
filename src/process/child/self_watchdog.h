#pragma once

#include "core/base/pinned.h"
#include "core/ipc/worker_table.h"

namespace proxyd::child {

// Kills this process if it hangs while no master watches its seat. It runs in signal handlers, so it works
// when the loop does not, and a process has only one.
class SelfWatchdog : Pinned {
 public:
  // It starts by itself when `master` dies, and also continues this process if that is stopped.
  SelfWatchdog(const ipc::WorkerEntry& entry, pid_t master);
  ~SelfWatchdog();

  static void start();
};

}  // namespace proxyd::child
