#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>

#include "core/base/client_key.h"
#include "core/base/pinned.h"
#include "core/io/loop.h"

namespace proxyd::io {

// The size of a ThreadPool and of its queue.
struct PoolLimits {
  uint32_t min_threads = 0;
  uint32_t max_threads = 1;
  uint32_t queue = 1024;                             // how many tasks may wait once all threads are busy
  Duration idle_timeout = std::chrono::seconds(30);  // after this, a thread above the minimum exits
};

class PoolCore;
struct WorkItem;

// A handle on submitted work. Dropping it cancels: work that has not started never runs, and `done` is not
// called. Either way both functions are destroyed on the loop, after `work` has returned, so they may own the
// work's buffers.
class Task {
 public:
  Task() = default;
  Task(Task&& other) noexcept;
  Task& operator=(Task&& other) noexcept;
  ~Task();

  // True if the pool accepted the task and `done` has not been called yet.
  explicit operator bool() const { return item_ != nullptr; }
  // Lets the task run to its end, including `done`, without this handle.
  void detach();

 private:
  friend class PoolCore;

  void take(WorkItem* item);
  void cancel();

  WorkItem* item_ = nullptr;  // the item points back here, and clears this when it ends
};

// Threads for work that would block the loop. They start on demand, with all signals blocked, and exit when
// idle. Every method is called on the loop. A task must never wait on its own pool.
class ThreadPool : Pinned {
 public:
  using Work = std::function<void()>;
  // The argument is null, or the exception that the work threw.
  using Done = std::function<void(std::exception_ptr)>;

  ThreadPool(Loop& loop, std::string name, PoolLimits limits);
  // Drops what has not started, and waits for the rest.
  ~ThreadPool();

  void set_limits(PoolLimits limits);
  // Returns an empty Task if the queue is full, or if there is no thread and none can be started. Clients are
  // served round robin. A queue that another client has filled still accepts this client's tasks, up to twice
  // its size in all. An idle thread is woken for the task when the loop's turn ends.
  [[nodiscard]] Task submit(Work work, Done done, ClientKey client = 0);

  uint32_t threads() const;
  // Tasks that are running.
  uint32_t busy() const;
  // Tasks that have not started.
  uint32_t queued() const;
  // Whether a new task would have to wait for another to end.
  bool is_saturated() const;

 private:
  std::shared_ptr<PoolCore> core_;  // results on their way to the loop hold it weakly
};

// A worker's pools. They are separate so that a slow disk cannot starve the backends.
struct ThreadPools {
  explicit ThreadPools(Loop& loop)
      : disk(loop, "disk", {}), cpu(loop, "cpu", {}), backend(loop, "backend", {}) {}

  ThreadPool disk;
  ThreadPool cpu;
  ThreadPool backend;
};

}  // namespace proxyd::io
