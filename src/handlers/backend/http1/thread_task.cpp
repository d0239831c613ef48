#include "handlers/backend/http1/thread_task.h"

#include <sys/socket.h>

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/io/poll_loop.h"
#include "handlers/backend/faults.h"
#include "handlers/backend/http1/round_trip.h"
#include "handlers/backend/http1/thread_buffers.h"
#include "services/tls/client.h"

namespace proxyd::backend {
namespace {

using Outcome = ThreadBridge::Outcome;

constexpr size_t kMostCopiedInTurn = 2 * ThreadBridge::kCopySize;

bool is_open_and_silent(const os::Fd& connection) {
  char byte = 0;
  return connection && recv(connection.get(), &byte, 1, MSG_PEEK | MSG_DONTWAIT) < 0 && errno == EAGAIN;
}

// The pool thread's side of a ThreadBridge. What a turn produces crosses to the worker when the turn has
// ended, so that a head and its body cross together.
class ThreadSide final : http::Stream, RoundTripObserver {
 public:
  ThreadSide(io::Loop& loop, ThreadPlan& plan, ThreadBridge& bridge)
      : loop_(loop), plan_(plan), bridge_(bridge), buffers_(bridge, plan.tls != nullptr) {}
  ~ThreadSide() {
    // Running this as a callback frees the round trip now, along with its slices.
    loop_.call([this] { round_trip_.reset(); });
    const std::lock_guard lock(bridge_.mutex);
    bridge_.thread = {};
  }

  ThreadBuffers& buffers() { return buffers_; }

  // `on_wake` must lead to this object's on_wake(), for as long as it lives.
  void run(Callback on_wake) {
    if (!attach(on_wake)) return;
    loop_.turn_with(Callback::to<&ThreadSide::start>(this));
    for (hand_over(); round_trip_; hand_over()) loop_.turn(kForever);
  }

  void on_wake() {
    std::unique_lock lock(bridge_.mutex);
    bridge_.thread.is_woken = false;
    const bool cancelled = bridge_.cancelled;
    const bool half_closed = bridge_.half_closed;
    lock.unlock();
    if (cancelled) round_trip_.reset();
    if (round_trip_ && half_closed) round_trip_->on_half_closed();
    if (round_trip_) round_trip_->on_body_ready();
    if (round_trip_) round_trip_->on_credit();
  }

 private:
  bool attach(Callback on_wake) {
    const std::lock_guard lock(bridge_.mutex);
    bridge_.started = true;
    began_half_closed_ = bridge_.half_closed;
    bridge_.thread = {&loop_, on_wake};
    return !bridge_.cancelled;
  }

  void start() {
    io::SocketPtr connection;
    if (is_open_and_silent(plan_.connection.fd))
      connection = adopt_connection(loop_, std::move(plan_.connection));
    const RoundTripPlan attempt{plan_.request, plan_.address,   plan_.default_authority,
                                plan_.limits,  plan_.tls.get(), plan_.other_successes};
    round_trip_.reset(new RoundTrip(loop_, *this, *this, attempt, std::move(connection)));
    round_trip_->start();
    if (round_trip_ && began_half_closed_) round_trip_->on_half_closed();
  }

  void hand_over() {
    sent_in_turn_ = 0;
    BodyBatch batch = buffers_.take_batch();
    const bool has_batch = batch.loan || !batch.copied.empty();
    const bool lacked_block = buffers_.take_shortage();
    if (!std::exchange(has_news_, false) && !has_batch && !lacked_block) return;
    const std::lock_guard lock(bridge_.mutex);
    if (has_batch) bridge_.batches.push_back(std::move(batch));
    if (lacked_block) bridge_.lacked_block = true;
    if (early_end_) bridge_.early_end = std::exchange(early_end_, {});
    // Otherwise the task is done, and the pool tells the worker.
    if (round_trip_) bridge_.wake_worker();
  }

  void resume_body() {
    if (round_trip_) round_trip_->on_body_ready();
  }

  http::BodyRead read_body(size_t most) override {
    if (unread_ == 0) {
      const std::lock_guard lock(bridge_.mutex);
      if (!bridge_.has_request_bytes) return await_body(most);
      for (const Slice& bytes : bridge_.request_bytes) unread_ += bytes.size();
      next_slice_ = 0;
    }
    // The socket keeps each piece until it is sent, so only one turn's worth may be in the thread's own
    // buffers.
    if (sent_in_turn_ >= kMostCopiedInTurn) {
      loop_.defer(resume_body_);
      return {http::BodyRead::Kind::wait};
    }
    return {http::BodyRead::Kind::data, copy_request_bytes(std::min(most, unread_))};
  }

  // Needs the bridge's mutex.
  http::BodyRead await_body(size_t most) {
    if (bridge_.request_end) {
      bridge_.request_end->add_views_to(trailers_);
      return {http::BodyRead::Kind::end};
    }
    // `most` is what the kernel has room for, so a large amount will not pin the worker's slices for long.
    const size_t wanted = std::max(most, ThreadBridge::kCopySize);
    if (std::exchange(bridge_.request_bytes_wanted, wanted) == 0) has_news_ = true;
    return {http::BodyRead::Kind::wait};
  }

  // The worker's slices are copied, because it may share their blocks with a spool.
  Slice copy_request_bytes(size_t most) {
    Slice piece = buffers_.for_sending(most);
    const size_t size = std::min(most, piece.spare().size());
    while (piece.size() < size) {
      if (reading_.empty()) reading_ = bridge_.request_bytes[next_slice_++].view();
      const std::string_view part = reading_.substr(0, size - piece.size());
      piece.append(part);
      reading_.remove_prefix(part.size());
    }
    sent_in_turn_ += size;
    body_size_ += size;
    unread_ -= size;
    if (unread_ == 0) release_request_bytes();
    return piece;
  }

  void release_request_bytes() {
    const std::lock_guard lock(bridge_.mutex);
    // The worker should not keep large slices while the server works.
    has_news_ = has_news_ || bridge_.request_bytes.size() > 1 ||
                bridge_.request_bytes.front().size() > ThreadBridge::kCopySize;
    bridge_.has_request_bytes = false;
  }

  const http::Fields& request_trailers() const override { return trailers_; }

  void send_head(http::ResponseHead& head) override {
    ResponseHeadCopy copy{head.status, std::string(head.reason), FieldsCopy(head.fields), head.framing};
    owes_body_ = round_trip_->owes_body();
    const std::lock_guard lock(bridge_.mutex);
    bridge_.owes_body = owes_body_;
    if (head.is_interim() && bridge_.heads.size() >= ThreadBridge::kMostHeads) return;
    bridge_.heads.push_back(std::move(copy));
    has_news_ = true;
  }

  // The thread stops when a turn has filled its loan, or when a buffer's worth of copies awaits the worker.
  size_t credit(size_t wanted) override {
    size_t copied = buffers_.copied_size();
    size_t lent = 0;
    const std::lock_guard lock(bridge_.mutex);
    for (const BodyBatch& batch : bridge_.batches) {
      copied += batch.copied.size();
      lent += batch.loan.block().size();
    }
    const bool may_go_on = copied < ThreadBridge::kCopySize && !buffers_.has_filled_loan();
    const size_t room = may_go_on ? subtract_or_zero(bridge_.window, lent) : 0;
    bridge_.awaits_window = room == 0;
    return std::min(wanted, room);
  }

  void send_data(Slice bytes) override {
    buffers_.collect(std::move(bytes));
    if (!owes_body_ || round_trip_->owes_body()) return;
    const std::lock_guard lock(bridge_.mutex);
    bridge_.owes_body = owes_body_ = false;
  }

  void send_end(const http::Fields& trailers) override { on_answered(nullptr, trailers); }
  void abort(const http::Fault& fault) override { on_failed({fault}); }

  void on_about_to_send() override {
    std::unique_lock lock(bridge_.mutex);
    const bool cancelled = bridge_.cancelled;
    bridge_.sending = !cancelled;
    bridge_.sending_since = loop_.now();
    lock.unlock();
    if (cancelled) round_trip_.reset();
  }

  // A small body is not worth waking the worker for.
  void on_body_sent() override {
    if (std::exchange(body_size_, 0) <= ThreadBridge::kCopySize) return;
    const std::lock_guard lock(bridge_.mutex);
    bridge_.sent_body = has_news_ = true;
  }

  void on_answered_early(const http::Fields& trailers) override {
    early_end_.emplace(trailers);
    has_news_ = true;
  }

  void on_answered(io::SocketPtr reusable, const http::Fields& trailers) override {
    finish({.kind = Outcome::Kind::answered,
            .connection = reusable ? detach(*reusable) : Detached(),
            .trailers = FieldsCopy(trailers)});
  }

  void on_upgraded(Upgraded upgraded) override {
    send_data(std::move(upgraded.early));
    finish({.kind = Outcome::Kind::upgraded, .connection = detach(*upgraded.socket)});
  }

  void on_failed(const Failure& failure) override { finish({.failure = failure}); }

  // A plain connection is spared detach_connection()'s dynamic_cast.
  Detached detach(io::Socket& socket) const {
    return plan_.tls ? detach_connection(socket) : Detached{socket.detach(), nullptr};
  }

  // The worker reads the outcome when the task is done.
  void finish(Outcome outcome) {
    round_trip_.reset();
    const std::lock_guard lock(bridge_.mutex);
    bridge_.owes_body = false;
    bridge_.outcome = std::move(outcome);
  }

  io::Loop& loop_;
  ThreadPlan& plan_;
  ThreadBridge& bridge_;
  ThreadBuffers buffers_;
  io::Deferred resume_body_{Callback::to<&ThreadSide::resume_body>(this)};
  // What is left of the bridge's `request_bytes`: `reading_`, and then the slices from `next_slice_` on.
  std::string_view reading_;
  size_t next_slice_ = 0;
  size_t unread_ = 0;
  size_t sent_in_turn_ = 0;
  uint64_t body_size_ = 0;  // of the request, so far
  Arena arena_;
  http::Fields trailers_{arena_};
  std::optional<FieldsCopy> early_end_;
  bool began_half_closed_ = false;
  bool owes_body_ = false;
  bool has_news_ = false;  // the worker is to be woken when the turn ends
  AttemptPtr round_trip_;
};

// What a pool thread keeps from one task to the next.
class PoolThread final : io::BufferSource {
 public:
  void run(ThreadPlan& plan, ThreadBridge& bridge) {
    if (const Result<> ready = prepare(); !ready) {
      const std::lock_guard lock(bridge.mutex);
      bridge.outcome = Outcome{.failure = {faults::kOutOfResources.with_errno(ready.error().code)}};
      return;
    }
    ThreadSide side(*loop_, plan, bridge);
    side_ = &side;
    side.run(Callback::to<&PoolThread::on_wake>(this));
  }

 private:
  Result<> prepare() {
    if (loop_) return {};
    Result<std::unique_ptr<io::Loop>> made = io::make_poll_loop(this);
    if (!made) return made.error();
    loop_ = std::move(*made);
    // There may be many threads, and the worker's memory budget allows each only a little.
    limit_recycling(2 * ThreadBridge::kCopySize);
    return {};
  }

  // A wake-up that was meant for an earlier task does no harm.
  void on_wake() { side_->on_wake(); }
  Slice buffer_for(int socket, size_t most) override { return side_->buffers().for_receiving(socket, most); }

  std::unique_ptr<io::Loop> loop_;
  ThreadSide* side_ = nullptr;  // valid whenever the loop runs
};

}  // namespace

ThreadPlan::ThreadPlan(const RoundTripPlan& plan)
    : address(plan.address),
      default_authority(plan.default_authority),
      limits(plan.limits),
      other_successes(plan.other_successes.begin(), plan.other_successes.end()) {
  limits.joins_chunks = false;  // ThreadBuffers joins them, without a block of the thread's own
  if (plan.tls != nullptr) tls = plan.tls->shared_from_this();
  request.method = arena.copy(plan.request.method);
  request.target = arena.copy(plan.request.target);
  request.authority = arena.copy(plan.request.authority);
  request.fields.add_copies(plan.request.fields);
  request.framing = plan.request.framing;
  request.accepts_trailers = plan.request.accepts_trailers;
}

void run_thread_task(ThreadPlan& plan, ThreadBridge& bridge) {
  static thread_local PoolThread thread;
  thread.run(plan, bridge);
}

}  // namespace proxyd::backend
