#include "handlers/backend/http1/thread_task.h"

#include <sys/socket.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/http1/round_trip.h"
#include "services/tls/client.h"

namespace proxyd::backend {
namespace {

using Outcome = ThreadBridge::Outcome;

bool is_open_and_silent(const os::Fd& connection) {
  char byte = 0;
  return connection && recv(connection.get(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

// The pool thread's side of a ThreadBridge.
class ThreadSide final : http::Stream, RoundTripObserver, public std::enable_shared_from_this<ThreadSide> {
 public:
  ThreadSide(io::Loop& loop, ThreadBridge& bridge) : loop_(loop), bridge_(bridge) {}
  ~ThreadSide() {
    const std::lock_guard lock(bridge_.mutex);
    bridge_.thread.detach();
  }

  void run(ThreadPlan& plan) {
    if (!attach()) return;
    io::SocketPtr connection;
    if (is_open_and_silent(plan.connection.fd))
      connection = adopt_connection(loop_, std::move(plan.connection));
    const RoundTripPlan attempt{plan.request, plan.address,   plan.default_authority,
                                plan.limits,  plan.tls.get(), plan.other_successes};
    round_trip_.reset(new RoundTrip(loop_, *this, *this, attempt, std::move(connection)));
    round_trip_->start();
    if (round_trip_ && began_half_closed_) round_trip_->on_half_closed();
    while (round_trip_) loop_.turn(kForever);
  }

 private:
  bool attach() {
    const std::lock_guard lock(bridge_.mutex);
    bridge_.started = true;
    began_half_closed_ = bridge_.half_closed;
    bridge_.thread.attach(loop_, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->on_wake();
    });
    return !bridge_.cancelled;
  }

  void on_wake() {
    std::unique_lock lock(bridge_.mutex);
    bridge_.thread.acknowledge();
    const bool cancelled = bridge_.cancelled;
    const bool half_closed = bridge_.half_closed;
    lock.unlock();
    if (cancelled) round_trip_.reset();
    if (round_trip_ && half_closed) round_trip_->on_half_closed();
    if (round_trip_) round_trip_->on_body_ready();
    if (round_trip_) round_trip_->on_credit();
  }

  http::BodyRead read_body(size_t most) override {
    if (body_.empty()) {
      const std::lock_guard lock(bridge_.mutex);
      body_ = Slice::copy_of(bridge_.request_bytes);
      bridge_.request_bytes.clear();
      bridge_.wants_body = true;
      if (!bridge_.request_end) bridge_.worker.wake();
      if (body_.empty() && !bridge_.request_end) return {http::BodyRead::Kind::wait};
      if (body_.empty()) {
        bridge_.request_end->add_views_to(trailers_);
        return {http::BodyRead::Kind::end};
      }
    }
    return {http::BodyRead::Kind::data, body_.take_front(most)};
  }

  const http::Fields& request_trailers() const override { return trailers_; }

  void send_head(http::ResponseHead& head) override {
    ResponseHeadCopy copy{head.status, std::string(head.reason), FieldsCopy(head.fields), head.framing};
    const bool owes_body = round_trip_->owes_body();
    const std::lock_guard lock(bridge_.mutex);
    bridge_.owes_body = owes_body;
    if (head.is_interim() && bridge_.heads.size() >= ThreadBridge::kMostHeads) return;
    bridge_.heads.push_back(std::move(copy));
    loop_.defer(wake_worker_);
  }

  size_t credit(size_t wanted) override {
    const std::lock_guard lock(bridge_.mutex);
    return std::min(wanted, subtract_or_zero(ThreadBridge::kCapacity, bridge_.response_bytes.size()));
  }

  void send_data(Slice bytes) override {
    const std::lock_guard lock(bridge_.mutex);
    bridge_.owes_body = bridge_.owes_body && round_trip_->owes_body();
    bridge_.response_bytes += bytes.view();
    loop_.defer(wake_worker_);
  }

  // Deferred to the end of the turn, so that a head and its body cross together.
  void wake_worker() {
    const std::lock_guard lock(bridge_.mutex);
    bridge_.worker.wake();
  }

  void send_end(const http::Fields& trailers) override { on_answered(nullptr, trailers); }
  void abort(const http::Fault& fault) override { on_failed({fault}); }

  void on_about_to_send() override {
    std::unique_lock lock(bridge_.mutex);
    const bool cancelled = bridge_.cancelled;
    bridge_.sending = !cancelled;
    lock.unlock();
    if (cancelled) round_trip_.reset();
  }

  void on_answered_early(const http::Fields& trailers) override {
    const std::lock_guard lock(bridge_.mutex);
    bridge_.early_end.emplace(trailers);
    loop_.defer(wake_worker_);
  }

  void on_answered(io::SocketPtr reusable, const http::Fields& trailers) override {
    finish({.kind = Outcome::Kind::answered,
            .connection = reusable ? detach_connection(*reusable) : Detached(),
            .trailers = FieldsCopy(trailers)});
  }

  void on_upgraded(Upgraded upgraded) override {
    send_data(std::move(upgraded.early));
    finish({.kind = Outcome::Kind::upgraded, .connection = detach_connection(*upgraded.socket)});
  }

  void on_failed(const Failure& failure) override { finish({.failure = failure}); }

  // The worker reads the outcome when the task is done.
  void finish(Outcome outcome) {
    round_trip_.reset();
    wake_worker_.cancel();
    const std::lock_guard lock(bridge_.mutex);
    bridge_.owes_body = false;
    bridge_.outcome = std::move(outcome);
  }

  io::Loop& loop_;
  ThreadBridge& bridge_;
  io::Deferred wake_worker_{Callback::to<&ThreadSide::wake_worker>(this)};
  Slice body_;
  Arena arena_;
  http::Fields trailers_{arena_};
  bool began_half_closed_ = false;
  AttemptPtr round_trip_;
};

}  // namespace

ThreadPlan::ThreadPlan(const RoundTripPlan& plan)
    : address(plan.address),
      default_authority(plan.default_authority),
      limits(plan.limits),
      other_successes(plan.other_successes.begin(), plan.other_successes.end()) {
  if (plan.tls != nullptr) tls = plan.tls->shared_from_this();
  request.method = arena.copy(plan.request.method);
  request.target = arena.copy(plan.request.target);
  request.authority = arena.copy(plan.request.authority);
  request.fields.add_copies(plan.request.fields);
  request.framing = plan.request.framing;
  request.accepts_trailers = plan.request.accepts_trailers;
}

void run_thread_task(ThreadPlan& plan, const std::shared_ptr<ThreadBridge>& bridge) {
  static thread_local std::unique_ptr<io::Loop> loop;
  if (!loop) {
    Result<std::unique_ptr<io::Loop>> made = io::make_epoll_loop();
    if (!made) {
      const std::lock_guard lock(bridge->mutex);
      bridge->outcome = Outcome{.failure = {faults::kOutOfResources.with_errno(made.error().code)}};
      return;
    }
    loop = std::move(*made);
    // There may be many threads, and the worker's memory budget allows each only a little.
    loop->limit_receives([] { return ThreadBridge::kCapacity; });
    limit_recycling(2 * ThreadBridge::kCapacity);
  }
  // The loop has not run since this thread's last task, so one turn is needed to update its clock.
  loop->turn({});
  std::make_shared<ThreadSide>(*loop, *bridge)->run(plan);
}

}  // namespace proxyd::backend
