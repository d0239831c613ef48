#pragma once

#include <pthread.h>

#include "core/ipc/local_worker.h"

namespace proxyd::ipc {

// Guards a table in shared memory, and survives the death of its holder. The master never takes one.
struct Mutex {
  // Before any worker can see it.
  void format();

  pthread_mutex_t handle;
  uint32_t exits_seen;
};

// Holds a mutex; a worker holds one at a time. The wait is short, because the master kills a holder that has
// stalled.
class Lock : Pinned {
 public:
  Lock(Mutex& mutex, const LocalWorker& local_worker);
  ~Lock();

  // A worker has gone since the table was last put right, perhaps in mid-change. The holder must drop the
  // claims of the dead, and rebuild all that is derived from the rest.
  bool needs_repair() const { return needs_repair_; }

 private:
  int wait();

  Mutex& mutex_;
  WorkerEntry& worker_entry_;
  bool needs_repair_ = false;
};

}  // namespace proxyd::ipc
