#pragma once

#include <sys/types.h>

#include "handlers/jobs/delivery/consumers.h"
#include "handlers/jobs/store_thread.h"

namespace proxyd::jobs {

// Tells one store from another.
struct StoreLocation {
  StoreLocation(const config::JobQueue& queue, const os::SharedFd& jobs_dir);
  bool operator==(const StoreLocation&) const = default;

  std::string name;
  std::optional<config::RedisServer> redis;
  dev_t device = 0;  // these two are of the folder, for SQLite
  ino_t inode = 0;
};

// One queue in one store: it keeps the store tended, its figures shown and its jobs delivered.
class Queue : Pinned {
 public:
  // `on_change` comes when it may have become idle, closed or locked out, and may not destroy it.
  Queue(backend::CallContext& context, StoreLocation location, const os::SharedFd& jobs_dir,
        std::shared_ptr<ipc::JobLedger> ledger, Callback on_change);

  // Makes it the queue of its name, again if it had retired. Not once it is closing.
  void apply(DeliveryConfig config, bool is_leasing);
  // It only finishes its attempts.
  void retire();
  // Attempts that are still in flight go on through `elsewhere`, which outlives the queue. It may be null if
  // there are none.
  void close(JobApi* elsewhere);

  // As JobApi::perform().
  void perform(Operation operation, JobApi::Done done);

  const StoreLocation& location() const { return location_; }
  const std::shared_ptr<ipc::JobLedger>& ledger() const { return ledger_; }
  Consumers& consumers() { return consumers_; }
  const StoreThread& store_thread() const { return store_thread_; }

 private:
  void perform_for_consumer(Operation operation, JobApi::Done done);
  void on_store_changed();
  void tend_within(Duration delay);
  void tend();
  void on_tended(const Result<Reply>& reply);

  io::Loop& loop_;
  StoreLocation location_;
  std::shared_ptr<ipc::JobLedger> ledger_;  // shared with a retired queue of the same name
  Callback on_change_;
  JobApi* elsewhere_ = nullptr;
  bool is_current_ = false;
  bool awaits_tending_ = false;
  Timer tending_{Callback::to<&Queue::tend>(this)};
  StoreThread store_thread_;
  Consumers consumers_;
};

}  // namespace proxyd::jobs
