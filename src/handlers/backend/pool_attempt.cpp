#include "handlers/backend/pool_attempt.h"

#include <sys/socket.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/fetch.h"
#include "services/tls/client.h"

namespace proxyd::backend {
namespace {

using Outcome = Channel::Outcome;

bool is_open_and_silent(const os::Fd& connection) {
  char byte = 0;
  return connection && recv(connection.get(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

// The pool thread's end of a channel.
class ThreadEnd final : http::Stream, AttemptObserver, public std::enable_shared_from_this<ThreadEnd> {
 public:
  ThreadEnd(io::Loop& loop, Channel& channel) : loop_(loop), channel_(channel) {}
  ~ThreadEnd() {
    const std::lock_guard lock(channel_.mutex);
    channel_.thread.detach();
  }

  void run(PoolPlan& plan) {
    if (!attach()) return;
    io::SocketPtr connection;
    if (is_open_and_silent(plan.connection.fd))
      connection = adopt_connection(loop_, std::move(plan.connection));
    const AttemptPlan attempt{plan.request, plan.address,   plan.default_authority,
                              plan.limits,  plan.tls.get(), plan.other_successes};
    fetch_.reset(new Fetch(loop_, *this, *this, attempt, std::move(connection)));
    fetch_->start();
    if (fetch_ && began_half_closed_) fetch_->on_half_closed();
    while (fetch_) loop_.turn(kForever);
  }

 private:
  bool attach() {
    const std::lock_guard lock(channel_.mutex);
    channel_.started = true;
    began_half_closed_ = channel_.half_closed;
    channel_.thread.attach(loop_, [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->on_wake();
    });
    return !channel_.cancelled;
  }

  void on_wake() {
    std::unique_lock lock(channel_.mutex);
    channel_.thread.heard();
    const bool cancelled = channel_.cancelled;
    const bool half_closed = channel_.half_closed;
    lock.unlock();
    if (cancelled) fetch_.reset();
    if (fetch_ && half_closed) fetch_->on_half_closed();
    if (fetch_) fetch_->on_body_ready();
    if (fetch_) fetch_->on_credit();
  }

  http::BodyRead read_body(size_t most) override {
    if (body_.empty()) {
      const std::lock_guard lock(channel_.mutex);
      body_ = Slice::copy_of(channel_.request_bytes);
      channel_.request_bytes.clear();
      channel_.wants_body = true;
      if (!channel_.request_end) channel_.worker.ring();
      if (body_.empty() && !channel_.request_end) return {http::BodyRead::Kind::wait};
      if (body_.empty()) {
        channel_.request_end->lend_to(trailers_);
        return {http::BodyRead::Kind::end};
      }
    }
    return {http::BodyRead::Kind::data, body_.take_front(most)};
  }

  const http::Fields& request_trailers() const override { return trailers_; }

  void send_head(http::ResponseHead& head) override {
    ResponseHeadCopy copy{head.status, std::string(head.reason), FieldsCopy(head.fields), head.framing};
    const bool owes_body = fetch_->owes_body();
    const std::lock_guard lock(channel_.mutex);
    channel_.owes_body = owes_body;
    if (head.is_interim() && channel_.heads.size() >= Channel::kMostHeads) return;
    channel_.heads.push_back(std::move(copy));
    loop_.defer(ring_);
  }

  size_t credit(size_t wanted) override {
    const std::lock_guard lock(channel_.mutex);
    return std::min(wanted, subtract_or_zero(Channel::kCapacity, channel_.response_bytes.size()));
  }

  void send_data(Slice bytes) override {
    const std::lock_guard lock(channel_.mutex);
    channel_.owes_body = channel_.owes_body && fetch_->owes_body();
    channel_.response_bytes += bytes.view();
    loop_.defer(ring_);
  }

  // Once a turn, so that a head and its body cross together.
  void ring_worker() {
    const std::lock_guard lock(channel_.mutex);
    channel_.worker.ring();
  }

  void send_end(const http::Fields& trailers) override { on_answered(nullptr, trailers); }
  void abort(const http::Fault& fault) override { on_failed({fault}); }

  void on_about_to_send() override {
    std::unique_lock lock(channel_.mutex);
    const bool cancelled = channel_.cancelled;
    channel_.sending = !cancelled;
    lock.unlock();
    if (cancelled) fetch_.reset();
  }

  void on_answered_early(const http::Fields& trailers) override {
    const std::lock_guard lock(channel_.mutex);
    channel_.early_end.emplace(trailers);
    loop_.defer(ring_);
  }

  void on_answered(io::SocketPtr reusable, const http::Fields& trailers) override {
    finish({.kind = Outcome::Kind::answered,
            .connection = reusable ? detach_connection(*reusable) : Detached(),
            .trailers = FieldsCopy(trailers)});
  }

  void on_upgraded(io::SocketPtr socket, Slice early) override {
    send_data(std::move(early));
    finish({.kind = Outcome::Kind::upgraded, .connection = detach_connection(*socket)});
  }

  void on_failed(const Failure& failure) override { finish({.failure = failure}); }

  // The worker learns of it when the task is done.
  void finish(Outcome outcome) {
    fetch_.reset();
    ring_.cancel();
    const std::lock_guard lock(channel_.mutex);
    channel_.owes_body = false;
    channel_.outcome = std::move(outcome);
  }

  io::Loop& loop_;
  Channel& channel_;
  io::Deferred ring_{Callback::to<&ThreadEnd::ring_worker>(this)};
  Slice body_;
  Arena arena_;
  http::Fields trailers_{arena_};
  bool began_half_closed_ = false;
  std::unique_ptr<Attempt, http::Responder::Canceller> fetch_;
};

}  // namespace

PoolPlan::PoolPlan(const AttemptPlan& plan)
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

void run_pool_attempt(PoolPlan& plan, const std::shared_ptr<Channel>& channel) {
  static thread_local std::unique_ptr<io::Loop> loop;
  if (!loop) {
    Result<std::unique_ptr<io::Loop>> made = io::make_epoll_loop();
    if (!made) {
      const std::lock_guard lock(channel->mutex);
      channel->outcome = Outcome{.failure = {faults::kOutOfResources.with_errno(made.error().code)}};
      return;
    }
    loop = std::move(*made);
    // There may be many threads, and the worker's memory budget allows each only a little.
    loop->limit_receives([] { return Channel::kCapacity; });
    limit_recycling(2 * Channel::kCapacity);
  }
  // The loop has stood still since this thread's last task, and so has its clock.
  loop->turn({});
  std::make_shared<ThreadEnd>(*loop, *channel)->run(plan);
}

}  // namespace proxyd::backend
