#pragma once

#include "core/io/thread_pool.h"
#include "handlers/jobs/operation_queue.h"
#include "handlers/jobs/store.h"
#include "services/telemetry/log.h"

namespace proxyd::jobs {

// Keeps one queue's store open, on a thread of its own. What arrives while a batch runs becomes the next
// batch, and so shares one sync.
class StoreThread : Pinned {
 public:
  // Called on that thread.
  using Open = std::function<Result<StorePtr>()>;

  // `on_change` comes when the store has opened, failed or closed, and each time that it is found locked.
  // It may not destroy the keeper.
  StoreThread(io::Loop& loop, std::string queue, Open open, Callback on_change);

  void set_settings(const StoreSettings& settings) { settings_ = settings; }
  // As JobApi::perform().
  void perform(Operation operation, JobApi::Done done);
  // Does what is waiting if the store is open, and takes nothing more.
  void close();

  bool is_open() const { return is_open_; }
  // Another process had the store at the last try.
  bool is_locked_out() const { return locked_since_.has_value(); }
  ipc::SyncDefect sync_defect() const { return sync_defect_; }
  bool is_closing() const { return is_closing_; }
  // And every operation has had its answer.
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
  void on_batch_over(Batch& batch);
  void shut();
  // Runs `work` on the thread, and then `done` on the loop, even if the work could not be done.
  void start(std::function<void()> work, std::function<void()> done);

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
  std::optional<Error> failure_;  // until it opens again
  std::optional<Instant> locked_since_;
  Duration reopen_delay_{};
  std::string logged_cause_;  // until the log has said that it is back
  std::vector<std::string> logged_warnings_;
  telemetry::Throttle failures_;

  io::Deferred step_{Callback::to<&StoreThread::step>(this)};
  io::Deferred refusals_{Callback::to<&StoreThread::send_refusals>(this)};
  Timer reopen_{Callback::to<&StoreThread::step>(this)};
  Timer overdue_{Callback::to<&StoreThread::refuse_overdue>(this)};
  StorePtr store_;  // only tasks touch it, so it comes before the pool, which waits for them
  io::ThreadPool thread_{loop_, "store", {}};
  io::Task task_;
};

}  // namespace proxyd::jobs
