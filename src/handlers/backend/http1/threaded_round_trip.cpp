#include "handlers/backend/http1/threaded_round_trip.h"

#include "handlers/backend/faults.h"

namespace proxyd::backend {

namespace {

// Covers the thread's stack and loop, the bridge, and the buffer blocks on both sides.
constexpr size_t kThreadMemory = 128 * kKiB;
constexpr Duration kLongestWaitBeforeReclaim = std::chrono::seconds(5);
// Reclaiming is repeated, since the freed thread may go to another address whose turn it is.
constexpr Duration kThreadReclaimInterval = std::chrono::milliseconds(100);

}  // namespace

ThreadedRoundTrip::ThreadedRoundTrip(io::Loop& loop, io::ThreadPool& pool, http::Stream& stream,
                                     RoundTripObserver& observer, const RoundTripPlan& plan,
                                     io::SocketPtr connection, const User& user)
    : loop_(loop),
      pool_(pool),
      stream_(stream),
      observer_(observer),
      user_(user),
      plan_(std::make_shared<ThreadPlan>(plan)) {
  if (connection) plan_->connection = detach_connection(*connection);
}

void ThreadedRoundTrip::start() {
  bridge_->worker.attach(loop_, [self = self_] {
    if (*self != nullptr) (*self)->on_wake();
  });
  found_pool_busy_ = pool_.is_saturated();
  task_ = pool_.submit([plan = plan_, bridge = bridge_] { run_thread_task(*plan, bridge); },
                       [this](const std::exception_ptr& thrown) {
                         release();
                         if (thrown) return observer_.on_failed({faults::kOutOfResources});
                         on_credit();
                       },
                       user_.client);
  if (!task_) return observer_.on_failed({faults::kThreadQueueFull});
  if (!user_.is_exempt) user_.all.set(*this, user_.client, 1);
  gives_up_at_ = loop_.now() + plan_->limits.thread_timeout;
  loop_.arm(wait_, std::min(plan_->limits.thread_timeout / 2, kLongestWaitBeforeReclaim));
}

bool ThreadedRoundTrip::is_queued() const {
  const std::lock_guard lock(bridge_->mutex);
  return found_pool_busy_ && !bridge_->started;
}

bool ThreadedRoundTrip::keeps_server_busy() const {
  const std::lock_guard lock(bridge_->mutex);
  return bridge_->sending && !answer_began_ && (!plan_->request.framing.has_body || bridge_->request_end);
}

bool ThreadedRoundTrip::owes_body() const {
  const std::lock_guard lock(bridge_->mutex);
  return answer_began_ && bridge_->owes_body;
}

void ThreadedRoundTrip::on_half_closed() {
  const std::lock_guard lock(bridge_->mutex);
  bridge_->half_closed = true;
  bridge_->thread.wake();
}

void ThreadedRoundTrip::cancel() {
  *self_ = nullptr;
  task_ = {};
  release();
  wait_.cancel();
  loop_.dispose(this);
  const std::lock_guard lock(bridge_->mutex);
  bridge_->cancelled = true;
  bridge_->worker.detach();
  bridge_->thread.wake();
}

bool ThreadedRoundTrip::has_started() const {
  const std::lock_guard lock(bridge_->mutex);
  return bridge_->started;
}

// If any of the heaviest address's round trips has a thread, its oldest does.
void ThreadedRoundTrip::reclaim_thread() {
  const ClientUsage* largest = user_.all.largest();
  const uint64_t own = std::max<uint64_t>(user_.all.held_by(user_.client), 1);
  if (largest == nullptr || !may_preempt(largest->amount(), own)) return;
  auto& oldest = static_cast<ThreadedRoundTrip&>(largest->oldest());
  if (oldest.has_started() && !oldest.owes_body()) oldest.observer_.on_failed({faults::kThreadReclaimed});
}

void ThreadedRoundTrip::on_wait_over() {
  if (has_started()) return;
  if (loop_.now() < gives_up_at_) {
    loop_.arm_at(wait_, std::min(gives_up_at_, loop_.now() + kThreadReclaimInterval));
    return reclaim_thread();
  }
  std::unique_lock lock(bridge_->mutex);
  if (bridge_->started) return;
  bridge_->cancelled = true;
  lock.unlock();
  observer_.on_failed({faults::kThreadTimeout});
}

void ThreadedRoundTrip::on_wake() {
  // The thread's memory is counted from here on: only a round trip with a body to move wakes the worker
  // before it is done.
  if (!threads_memory_) threads_memory_.emplace(kThreadMemory);
  {
    const std::lock_guard lock(bridge_->mutex);
    bridge_->worker.acknowledge();
  }
  on_credit();
  on_body_ready();
}

void ThreadedRoundTrip::on_body_ready() {
  while (!cancelled() && pass_request_piece()) {
  }
}

bool ThreadedRoundTrip::pass_request_piece() {
  std::unique_lock lock(bridge_->mutex);
  if (!bridge_->wants_body || bridge_->request_end ||
      bridge_->request_bytes.size() >= ThreadBridge::kCapacity)
    return false;
  const size_t room = ThreadBridge::kCapacity - bridge_->request_bytes.size();
  lock.unlock();
  const http::BodyRead read = stream_.read_body(room);
  if (cancelled() || read.kind == http::BodyRead::Kind::wait) return false;
  lock.lock();
  bridge_->request_bytes += read.bytes.view();
  if (read.kind == http::BodyRead::Kind::end) bridge_->request_end.emplace(stream_.request_trailers());
  bridge_->thread.wake();
  return true;
}

void ThreadedRoundTrip::on_credit() {
  const bool has_credit = stream_.credit(ThreadBridge::kCapacity) > 0;
  std::unique_lock lock(bridge_->mutex);
  const std::vector<ResponseHeadCopy> heads = std::exchange(bridge_->heads, {});
  Slice bytes;
  if (has_credit && !bridge_->response_bytes.empty()) {
    bytes = Slice::copy_of(bridge_->response_bytes);
    bridge_->response_bytes.clear();
    if (!bridge_->outcome) bridge_->thread.wake();
  }
  std::optional<FieldsCopy> early_end;
  if (bridge_->response_bytes.empty()) early_end.swap(bridge_->early_end);
  // The outcome waits for the task to end, so that a retry or the next request finds room in the thread pool.
  std::optional<ThreadBridge::Outcome> outcome;
  if (!task_ && bridge_->response_bytes.empty()) outcome.swap(bridge_->outcome);
  lock.unlock();
  deliver_heads(heads);
  if (!cancelled() && !bytes.empty()) stream_.send_data(std::move(bytes));
  if (!cancelled() && early_end) deliver_early_end(*early_end);
  if (!cancelled() && outcome) conclude(std::move(*outcome));
}

void ThreadedRoundTrip::deliver_heads(const std::vector<ResponseHeadCopy>& heads) {
  for (const ResponseHeadCopy& copy : heads) {
    if (cancelled()) return;
    Arena arena;
    http::ResponseHead head(arena);
    head.status = copy.status;
    head.reason = copy.reason;
    head.framing = copy.framing;
    copy.fields.add_views_to(head.fields);
    answer_began_ = !head.is_interim();
    stream_.send_head(head);
  }
}

void ThreadedRoundTrip::deliver_early_end(const FieldsCopy& copy) {
  Arena arena;
  http::Fields trailers(arena);
  copy.add_views_to(trailers);
  observer_.on_answered_early(trailers);
}

void ThreadedRoundTrip::conclude(ThreadBridge::Outcome outcome) {
  if (outcome.kind == ThreadBridge::Outcome::Kind::failed) return observer_.on_failed(outcome.failure);
  io::SocketPtr socket = adopt_connection(loop_, std::move(outcome.connection));
  if (outcome.kind == ThreadBridge::Outcome::Kind::upgraded)
    return observer_.on_upgraded({std::move(socket)});
  Arena arena;
  http::Fields trailers(arena);
  outcome.trailers.add_views_to(trailers);
  observer_.on_answered(std::move(socket), trailers);
}

}  // namespace proxyd::backend
