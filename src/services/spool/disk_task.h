#pragma once

#include <optional>

#include "core/base/callback.h"
#include "core/base/pinned.h"
#include "core/io/thread_pool.h"
#include "services/spool/spool_store.h"

namespace proxyd::spool {

// One task at a time on the disk pool, with a deadline. A thread that a disk holds cannot be freed, but the
// request that waits for it can.
class DiskTask : Pinned {
 public:
  // `on_overdue` comes while the work may still be running, and must cancel it.
  DiskTask(SpoolStore& store, Callback on_overdue) : store_(store), on_overdue_(on_overdue) {}

  // A full pool leaves this empty. Asking again promptly counts as the same wait.
  void submit(io::ThreadPool::Work work, io::ThreadPool::Done done, ClientKey client = 0);
  void cancel();

  // Accepted, and `done` has not been called yet.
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
