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

struct PoolLimits {
  uint32_t min_threads = 0;
  uint32_t max_threads = 1;
  uint32_t queue = 1024;                             // tasks waiting beyond those that threads have room for
  Duration idle_timeout = std::chrono::seconds(30);  // then a thread above the minimum retires
};

class PoolCore;
struct PoolJob;

// A claim on a submitted task. Dropping it cancels: work that has not started never runs, and `done` is not
// called. Either way both functions are destroyed on the loop, after `work` has returned, so they may own its
// buffers.
class Task {
 public:
  Task() = default;
  Task(Task&& other) noexcept;
  Task& operator=(Task&& other) noexcept;
  ~Task();

  // Accepted, and `done` has not been called yet.
  explicit operator bool() const { return job_ != nullptr; }
  // Lets the task run to its end, `done` included, with no one holding it.
  void detach();

 private:
  friend class PoolCore;

  void take(PoolJob* job);
  void cancel();

  PoolJob* job_ = nullptr;  // which points back, and clears this when it goes
};

// Threads for work that would block the loop. They start on demand, with all signals blocked, and retire when
// idle. Everything here is called on the loop. A task never waits on its own pool.
class ThreadPool : Pinned {
 public:
  using Work = std::function<void()>;
  // Null, or what the work threw.
  using Done = std::function<void(std::exception_ptr)>;

  ThreadPool(Loop& loop, std::string name, PoolLimits limits);
  // Drops what has not started, and waits for the rest.
  ~ThreadPool();

  void set_limits(PoolLimits limits);
  // An empty task if the queue is full, or if there is no thread and none can be started. Clients take turns.
  // A queue that another client has filled still takes this one's tasks, up to twice its size in all.
  [[nodiscard]] Task submit(Work work, Done done, ClientKey client = 0);

  uint32_t threads() const;
  // Tasks that are running.
  uint32_t busy() const;
  // Tasks that have not started.
  uint32_t queued() const;
  // A new task would have to wait for another to end.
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
