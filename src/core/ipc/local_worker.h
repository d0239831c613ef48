#pragma once

#include <csignal>

#include "core/base/callback.h"
#include "core/base/intrusive_list.h"
#include "core/ipc/worker_table.h"

namespace proxyd::ipc {

// Workers wake each other with this signal. A signal needs no descriptor for each pair of workers, and an
// unrelated process that has reused the pid ignores SIGURG by default. The signal cannot reach a worker that
// runs as another user, so code that waits for a wake-up must also poll.
inline constexpr int kWakeSignal = SIGURG;

// Its callback runs whenever this worker is woken, for whatever reason. Destruction unsubscribes.
class WakeListener : public ListNode<> {
 public:
  explicit WakeListener(Callback on_wake_up) : callback(on_wake_up) {}
  Callback callback;
};

// This process's handle on shared memory: the segment, its own worker ID, and its wake-up listeners. Only the
// loop's thread may use it.
class LocalWorker : Pinned {
 public:
  LocalWorker(const Segment& segment, WorkerId id)
      : segment_(segment), worker_table_(WorkerTable::in(segment)), id_(id) {}

  const Segment& segment() const { return segment_; }
  WorkerTable& worker_table() const { return worker_table_; }
  WorkerId id() const { return id_; }
  WorkerEntry& entry() const { return worker_table_.entries[worker_index_of(id_)]; }

  static void wake(WorkerEntry& other);
  void listen(WakeListener& listener) { listeners_.push_back(listener); }
  // Runs the listeners. Call this when kWakeSignal arrives.
  void handle_wake_up();

 private:
  const Segment& segment_;
  WorkerTable& worker_table_;
  WorkerId id_;
  List<WakeListener> listeners_;
};

// Adds to a counter that only one thread writes, which avoids a locked instruction.
template <class Number>
void single_writer_add(std::atomic<Number>& counter, std::type_identity_t<Number> amount = 1) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

}  // namespace proxyd::ipc
