#pragma once

#include <pthread.h>

#include "core/ipc/local_worker.h"

namespace proxyd::ipc {

// Guards a table in shared memory, and survives the death of its holder. The master never takes one.
struct Mutex {
  // Initialises the mutex. Call this before any worker can see it.
  void format();

  pthread_mutex_t handle;
  uint32_t exits_seen;
};

// Holds a Mutex for a scope. A worker may hold only one at a time. The wait is short, because the master
// kills a holder that has stalled.
class Lock : Pinned {
 public:
  Lock(Mutex& mutex, const LocalWorker& local_worker);
  ~Lock();

  // True if a worker has exited since the guarded table was last repaired, possibly in the middle of an
  // update. The holder must then free the dead workers' records, and rebuild everything that is derived from
  // the remaining ones.
  bool needs_repair() const { return needs_repair_; }

 private:
  int wait();

  Mutex& mutex_;
  WorkerEntry& worker_entry_;
  bool needs_repair_ = false;
};

}  // namespace proxyd::ipc
