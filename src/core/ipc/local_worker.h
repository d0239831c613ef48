#pragma once

#include <csignal>

#include "core/base/callback.h"
#include "core/base/intrusive_list.h"
#include "core/ipc/worker_table.h"

namespace proxyd::ipc {

// How workers wake each other. It needs no descriptor for each pair, and a stranger who has inherited a pid
// ignores it. It does not reach a worker of another user, so whoever waits for a ring also looks now and
// then.
inline constexpr int kWakeSignal = SIGURG;

// Is called after the worker's bell has rung, for whatever reason. Destruction unsubscribes.
class WakeListener : public ListNode<> {
 public:
  explicit WakeListener(Callback on_wake_up) : callback(on_wake_up) {}
  Callback callback;
};

// A worker's place in shared memory. Only its loop's thread uses it.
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
  // Call it on kWakeSignal.
  void handle_wake_up();

 private:
  const Segment& segment_;
  WorkerTable& worker_table_;
  WorkerId id_;
  List<WakeListener> listeners_;
};

// For a figure that only one thread writes, which needs no locked instruction.
template <class Number>
void single_writer_add(std::atomic<Number>& counter, std::type_identity_t<Number> amount = 1) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

}  // namespace proxyd::ipc
