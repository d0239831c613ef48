#pragma once

#include "core/io/thread_pool.h"
#include "handlers/jobs/operation_queue.h"
#include "handlers/jobs/store.h"
#include "services/telemetry/log.h"

namespace proxyd::jobs {

// Runs one queue's store on a dedicated thread, and reopens the store after a failure. Operations that arrive
// while a batch runs form the next batch, so they share one sync (group commit).
class StoreThread : Pinned {
 public:
  // Opens the store. Runs on the store's thread.
  using Open = std::function<Result<StorePtr>()>;

  // `on_change` is called when the store has opened, failed or closed, and each time it is found locked. The
  // callback must not destroy this object.
  StoreThread(io::Loop& loop, std::string queue, Open open, Callback on_change);

  void set_settings(const StoreSettings& settings) { settings_ = settings; }
  // Has the same contract as JobApi::perform().
  void perform(Operation operation, JobApi::Done done);
  // Refuses new operations, runs the waiting ones if the store is open, and then closes the store.
  void close();

  bool is_open() const { return is_open_; }
  // True if another process held the store's lock at the last attempt to open it.
  bool is_locked_out() const { return locked_since_.has_value(); }
  ipc::SyncDefect sync_defect() const { return sync_defect_; }
  bool is_closing() const { return is_closing_; }
  // True once the store is closed and every operation has had its reply.
  bool is_closed() const {
    return is_closing_ && !is_open_ && !task_ && waiting_.empty() && refused_.empty();
  }

 private:
  struct Refusal {
    JobApi::Done done;
    Error error;
  };
  struct Batch;

  void step();
  void open();
  void on_opened(const Result<>& opened);
  void run_batch();
  void on_batch_done(Batch& batch);
  void close_store();
  // Runs `work` on the thread, and then `done` on the loop. `done` runs even if `work` threw or never ran.
  void run_on_thread(std::function<void()> work, std::function<void()> done);

  void fail(const Error& cause);
  void log_new_warnings(std::vector<std::string> warnings);
  void refuse(JobApi::Done done, Error error);
  void refuse_waiting(const Error& error);
  void refuse_overdue();
  void send_refusals();
  Error error_for(std::string_view cause, int code = 0) const;

  io::Loop& loop_;
  std::string queue_;
  Open open_;
  Callback on_change_;
  StoreSettings settings_;
  OperationQueue waiting_;
  std::vector<Refusal> refused_;

  bool is_open_ = false;
  bool is_closing_ = false;
  bool has_seen_queue_ = false;
  ipc::SyncDefect sync_defect_ = ipc::SyncDefect::none;
  std::optional<Error> failure_;  // set until the store opens again
  std::optional<Instant> locked_since_;
  Duration reopen_delay_{};
  std::string logged_cause_;  // set until the store's recovery is logged
  std::vector<std::string> logged_warnings_;
  telemetry::Throttle failures_;

  io::Deferred step_{Callback::to<&StoreThread::step>(this)};
  io::Deferred refusals_{Callback::to<&StoreThread::send_refusals>(this)};
  Timer reopen_{Callback::to<&StoreThread::step>(this)};
  Timer overdue_{Callback::to<&StoreThread::refuse_overdue>(this)};
  // Only tasks use the store. It is declared before the pool, whose destructor waits for the tasks.
  StorePtr store_;
  io::ThreadPool thread_{loop_, "store", {}};
  io::Task task_;
};

}  // namespace proxyd::jobs
