#pragma once

#include "core/base/pinned.h"
#include "core/ipc/worker_table.h"

namespace proxyd::child {

// Kills this process if it hangs while no master watches it. The checks run in signal handlers, so they work
// when the loop is stuck. A process can have only one SelfWatchdog.
class SelfWatchdog : Pinned {
 public:
  // The watchdog starts by itself when `master` dies. The parent-death signal is SIGCONT, so that a stopped
  // process is also resumed.
  SelfWatchdog(const ipc::WorkerEntry& entry, pid_t master);
  ~SelfWatchdog();

  static void start();
};

}  // namespace proxyd::child
