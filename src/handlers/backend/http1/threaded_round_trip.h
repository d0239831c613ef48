#pragma once

#include <memory>

#include "core/base/recycler.h"
#include "core/base/usage_tracker.h"
#include "core/io/thread_pool.h"
#include "handlers/backend/http1/thread_bridge.h"
#include "handlers/backend/http1/thread_task.h"
#include "handlers/backend/transport.h"

namespace proxyd::backend {

// A pool thread's connection comes back without a loop, so on_answered() is never given one.
class ThreadedRoundTripObserver : public RoundTripObserver {
 public:
  // Takes the place of on_about_to_send(), and comes later. Must not cancel the round trip.
  virtual void on_sending_began(Instant /*when*/) {}
  // Comes just before on_answered(), if the connection can take another request. Must not cancel the round
  // trip.
  virtual void on_connection_free(Detached connection) = 0;

 protected:
  ~ThreadedRoundTripObserver() = default;
};

// A round trip that runs on a pool thread, for `dispatch: threads`. This is the worker's side of the
// ThreadBridge.
class ThreadedRoundTrip final : public Attempt, UsageEntry, public io::Disposable, public Pooled {
 public:
  struct User {
    ClientKey client;
    bool is_exempt;  // the round trip's thread is never reclaimed
  };

  ThreadedRoundTrip(io::Loop& loop, TransportContext& context, http::Stream& stream,
                    ThreadedRoundTripObserver& observer, const RoundTripPlan& plan, Detached connection,
                    User user);

  void start() override;
  void on_body_ready() override;
  void on_credit() override;
  void on_half_closed() override;
  bool is_queued() const override;
  bool holds_up_others() const override;
  bool keeps_server_busy() const override;
  bool owes_body() const override;

 private:
  void cancel() override;

  void on_wake();
  bool has_started() const;
  void reclaim_thread();
  void on_wait_over();
  size_t request_bytes_wanted();
  void note_waiting_for_client();
  void count_thread_memory();
  void deliver_batch(BodyBatch batch);
  void update_window();
  void deliver_heads(const std::vector<ResponseHeadCopy>& heads);
  void deliver_early_end(const FieldsCopy& copy);
  void conclude(ThreadBridge::Outcome outcome);

  io::Loop& loop_;
  TransportContext& context_;
  http::Stream& stream_;
  ThreadedRoundTripObserver& observer_;
  User user_;
  Instant gives_up_at_;
  std::shared_ptr<ThreadPlan> plan_;
  std::shared_ptr<ThreadBridge> bridge_;
  io::Task task_;
  std::optional<ExternalBytes> threads_memory_;
  bool found_pool_busy_ = false;
  bool answer_began_ = false;
  bool cancelled_ = false;
  Timer wait_{Callback::to<&ThreadedRoundTrip::on_wait_over>(this)};
  Timer slow_{Callback::to<&ThreadedRoundTrip::count_thread_memory>(this)};
};

}  // namespace proxyd::backend
