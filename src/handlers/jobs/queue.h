#pragma once

#include <sys/types.h>

#include "handlers/jobs/delivery/consumers.h"
#include "handlers/jobs/keeper.h"

namespace proxyd::jobs {

// Tells one store from another.
struct Whereabouts {
  Whereabouts(const config::JobQueue& queue, const os::SharedFd& jobs_dir);
  bool operator==(const Whereabouts&) const = default;

  std::string name;
  std::optional<config::RedisServer> redis;
  dev_t device = 0;  // these two are of the folder, for SQLite
  ino_t inode = 0;
};

// One queue in one store: it keeps the store tended, its figures shown and its jobs delivered.
class Queue : Pinned {
 public:
  // `on_change` comes when it may have become idle, closed or locked out, and may not destroy it.
  Queue(backend::CallContext& context, Whereabouts where, const os::SharedFd& jobs_dir,
        std::shared_ptr<ipc::JobLedger> ledger, Callback on_change);

  // Makes it the queue of its name, again if it had retired. Not once it is closing.
  void apply(Terms terms, bool is_leasing);
  // It only finishes its attempts.
  void retire();
  // Attempts that are still in flight go on through `elsewhere`, which outlives the queue. It may be null if
  // there are none.
  void close(Desk* elsewhere);

  // As Desk::perform().
  void perform(Operation operation, Desk::Done done);

  const Whereabouts& where() const { return where_; }
  const std::shared_ptr<ipc::JobLedger>& ledger() const { return ledger_; }
  Consumers& consumers() { return consumers_; }
  const Keeper& keeper() const { return keeper_; }

 private:
  void perform_for_consumer(Operation operation, Desk::Done done);
  void on_store_changed();
  void tend_within(Duration delay);
  void tend();
  void on_tended(const Result<Reply>& reply);

  io::Loop& loop_;
  Whereabouts where_;
  std::shared_ptr<ipc::JobLedger> ledger_;  // shared with a retired queue of the same name
  Callback on_change_;
  Desk* elsewhere_ = nullptr;
  bool is_current_ = false;
  bool awaits_tending_ = false;
  Timer tending_{Callback::to<&Queue::tend>(this)};
  Keeper keeper_;
  Consumers consumers_;
};

}  // namespace proxyd::jobs
