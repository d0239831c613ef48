#pragma once

#include <sys/types.h>

#include "handlers/jobs/delivery/consumers.h"
#include "handlers/jobs/store_thread.h"

namespace proxyd::jobs {

// Identifies a queue's store, so that a reload can tell whether the store has changed.
struct StoreLocation {
  StoreLocation(const config::JobQueue& queue, const os::SharedFd& jobs_dir);
  bool operator==(const StoreLocation&) const = default;

  std::string name;
  std::optional<config::RedisServer> redis;
  dev_t device = 0;  // with `inode`, identifies the folder of a SQLite store
  ino_t inode = 0;
};

// One job queue in one store. It runs the store's maintenance, publishes its statistics, and owns the
// consumers that deliver its jobs.
class Queue : Pinned {
 public:
  // `on_change` is called when the queue may have become idle, closed or locked out. The callback must not
  // destroy the queue.
  Queue(backend::CallContext& context, StoreLocation location, const os::SharedFd& jobs_dir,
        std::shared_ptr<ipc::JobMetricsWriter> metrics, Callback on_change);

  // Makes this the current queue of its name, even if it was retired. Must not be called after close().
  void apply(DeliveryConfig config, bool is_leasing);
  // Stops leasing and maintenance. Attempts in flight continue.
  void retire();
  // Closes the store. Attempts in flight continue through `successor`, which must outlive the queue, and may
  // be null if there are no such attempts.
  void close(JobApi* successor);

  // Has the same contract as JobApi::perform().
  void perform(Operation operation, JobApi::Done done);

  const StoreLocation& location() const { return location_; }
  const std::shared_ptr<ipc::JobMetricsWriter>& metrics() const { return metrics_; }
  Consumers& consumers() { return consumers_; }
  const StoreThread& store_thread() const { return store_thread_; }

 private:
  void perform_for_consumer(Operation operation, JobApi::Done done);
  void on_store_changed();
  void schedule_maintenance(Duration delay);
  void maintain();
  void on_maintained(const Result<Reply>& reply);

  io::Loop& loop_;
  StoreLocation location_;
  std::shared_ptr<ipc::JobMetricsWriter> metrics_;  // shared with a retired queue of the same name
  Callback on_change_;
  JobApi* successor_ = nullptr;
  bool is_current_ = false;
  bool is_maintaining_ = false;
  Timer maintenance_timer_{Callback::to<&Queue::maintain>(this)};
  StoreThread store_thread_;
  Consumers consumers_;
};

}  // namespace proxyd::jobs
