#pragma once

#include <memory>

#include "core/base/recycler.h"
#include "core/base/usage_tracker.h"
#include "core/io/thread_pool.h"
#include "handlers/backend/http1/thread_bridge.h"
#include "handlers/backend/http1/thread_task.h"

namespace proxyd::backend {

// A round trip that runs on a pool thread, for `dispatch: threads`. This is the worker's side of the
// ThreadBridge.
class ThreadedRoundTrip final : public Attempt, UsageEntry, public io::Disposable, public Pooled {
 public:
  struct User {
    UsageTracker& all;
    ClientKey client;
    bool is_exempt;  // the round trip's thread is never reclaimed
  };

  ThreadedRoundTrip(io::Loop& loop, io::ThreadPool& pool, http::Stream& stream, RoundTripObserver& observer,
                    const RoundTripPlan& plan, io::SocketPtr connection, const User& user);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;
  void on_half_closed() override;
  bool is_queued() const override;
  bool holds_up_others() const override { return task_ && pool_.queued() > 0; }
  bool keeps_server_busy() const override;
  bool owes_body() const override;

 private:
  void cancel() override;

  void on_wake();
  bool has_started() const;
  void reclaim_thread();
  void on_wait_over();
  bool pass_request_piece();
  void deliver_heads(const std::vector<ResponseHeadCopy>& heads);
  void deliver_early_end(const FieldsCopy& copy);
  void conclude(ThreadBridge::Outcome outcome);
  bool cancelled() const { return *self_ == nullptr; }

  io::Loop& loop_;
  io::ThreadPool& pool_;
  http::Stream& stream_;
  RoundTripObserver& observer_;
  User user_;
  Instant gives_up_at_;
  std::shared_ptr<ThreadPlan> plan_;
  std::shared_ptr<ThreadBridge> bridge_ = std::make_shared<ThreadBridge>();
  // Points to null once cancelled, so that a wake-up that is already posted does nothing.
  std::shared_ptr<ThreadedRoundTrip*> self_ = std::make_shared<ThreadedRoundTrip*>(this);
  io::Task task_;
  std::optional<ExternalBytes> threads_memory_;
  bool found_pool_busy_ = false;
  bool answer_began_ = false;
  Timer wait_{Callback::to<&ThreadedRoundTrip::on_wait_over>(this)};
};

}  // namespace proxyd::backend
