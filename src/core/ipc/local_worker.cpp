#include "core/ipc/local_worker.h"

namespace proxyd::ipc {

void LocalWorker::wake(WorkerEntry& other) {
  const pid_t pid = other.pid;
  if (pid > 0 && !other.wake_pending.exchange(true) && kill(pid, kWakeSignal) != 0)
    other.wake_pending = false;
}

void LocalWorker::handle_wake_up() {
  entry().wake_pending = false;
  // A callback may add or remove any other listener.
  List<WakeListener> due;
  due.take_all(listeners_);
  while (WakeListener* listener = due.front()) {
    listeners_.push_back(*listener);
    listener->callback();
  }
}

}  // namespace proxyd::ipc
