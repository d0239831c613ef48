#pragma once

#include <optional>

#include "core/base/callback.h"
#include "core/base/pinned.h"
#include "core/io/thread_pool.h"
#include "services/spool/spool_store.h"

namespace proxyd::spool {

// Runs one task at a time on the disk pool, with a deadline. A thread that is stuck on the disk cannot be
// freed, but the request that waits for it can.
class DiskTask : Pinned {
 public:
  // `on_overdue` is called while the work may still be running, and must call cancel().
  DiskTask(SpoolStore& store, Callback on_overdue) : store_(store), on_overdue_(on_overdue) {}

  // If the pool is full, no task starts. A prompt resubmission keeps the same deadline.
  void submit(io::ThreadPool::Work work, io::ThreadPool::Done done, ClientKey client = 0);
  void cancel();

  // True if the pool accepted the task and `done` has not been called yet.
  explicit operator bool() const { return static_cast<bool>(task_); }

 private:
  bool awaits_room() const;
  void on_deadline();

  SpoolStore& store_;
  Callback on_overdue_;
  io::Task task_;
  std::optional<Instant> refused_at_;
  Timer deadline_{Callback::to<&DiskTask::on_deadline>(this)};  // stays armed after the task has ended
};

}  // namespace proxyd::spool
