#include "handlers/backend/threaded_fetch.h"

#include "handlers/backend/faults.h"

namespace proxyd::backend {

namespace {

// Its stack, its loop, the channel and the blocks at both ends.
constexpr size_t kThreadMemory = 128 * kKiB;
constexpr Duration kLongestWaitBeforeReclaim = std::chrono::seconds(5);
// A thread that comes free may go to another address, whose turn it is.
constexpr Duration kThreadReclaimInterval = std::chrono::milliseconds(100);

}  // namespace

ThreadedFetch::ThreadedFetch(io::Loop& loop, io::ThreadPool& pool, http::Stream& stream,
                             AttemptObserver& observer, const AttemptPlan& plan, io::SocketPtr connection,
                             const User& user)
    : loop_(loop),
      pool_(pool),
      stream_(stream),
      observer_(observer),
      user_(user),
      plan_(std::make_shared<PoolPlan>(plan)) {
  if (connection) plan_->connection = detach_connection(*connection);
}

void ThreadedFetch::start() {
  channel_->worker.attach(loop_, [self = self_] {
    if (*self != nullptr) (*self)->on_wake();
  });
  found_pool_busy_ = pool_.is_saturated();
  task_ = pool_.submit([plan = plan_, channel = channel_] { run_pool_attempt(*plan, channel); },
                       [this](const std::exception_ptr& thrown) {
                         release();
                         if (thrown) return observer_.on_failed({faults::kOutOfResources});
                         on_credit();
                       },
                       user_.client);
  if (!task_) return observer_.on_failed({faults::kPoolFull});
  if (!user_.is_exempt) user_.all.set(*this, user_.client, 1);
  gives_up_at_ = loop_.now() + plan_->limits.thread_timeout;
  loop_.arm(wait_, std::min(plan_->limits.thread_timeout / 2, kLongestWaitBeforeReclaim));
}

bool ThreadedFetch::is_queued() const {
  const std::lock_guard lock(channel_->mutex);
  return found_pool_busy_ && !channel_->started;
}

bool ThreadedFetch::keeps_server_busy() const {
  const std::lock_guard lock(channel_->mutex);
  return channel_->sending && !answer_began_ && (!plan_->request.framing.has_body || channel_->request_end);
}

bool ThreadedFetch::owes_body() const {
  const std::lock_guard lock(channel_->mutex);
  return answer_began_ && channel_->owes_body;
}

void ThreadedFetch::on_half_closed() {
  const std::lock_guard lock(channel_->mutex);
  channel_->half_closed = true;
  channel_->thread.ring();
}

void ThreadedFetch::cancel() {
  *self_ = nullptr;
  task_ = {};
  release();
  wait_.cancel();
  loop_.dispose(this);
  const std::lock_guard lock(channel_->mutex);
  channel_->cancelled = true;
  channel_->worker.detach();
  channel_->thread.ring();
}

bool ThreadedFetch::has_started() const {
  const std::lock_guard lock(channel_->mutex);
  return channel_->started;
}

// Of the heaviest address's attempts, the oldest is the one that has a thread if any has.
void ThreadedFetch::reclaim_thread() {
  const Share* largest = user_.all.largest();
  const uint64_t own = std::max<uint64_t>(user_.all.held_by(user_.client), 1);
  if (largest == nullptr || !outweighs(largest->amount(), own)) return;
  auto& oldest = static_cast<ThreadedFetch&>(largest->oldest());
  if (oldest.has_started() && !oldest.owes_body()) oldest.observer_.on_failed({faults::kThreadReclaimed});
}

void ThreadedFetch::on_wait_over() {
  if (has_started()) return;
  if (loop_.now() < gives_up_at_) {
    loop_.arm_at(wait_, std::min(gives_up_at_, loop_.now() + kThreadReclaimInterval));
    return reclaim_thread();
  }
  std::unique_lock lock(channel_->mutex);
  if (channel_->started) return;
  channel_->cancelled = true;
  lock.unlock();
  observer_.on_failed({faults::kPoolWait});
}

void ThreadedFetch::on_wake() {
  // Only an attempt with a body to move wakes this side before it is done.
  if (!threads_memory_) threads_memory_.emplace(kThreadMemory);
  {
    const std::lock_guard lock(channel_->mutex);
    channel_->worker.heard();
  }
  on_credit();
  on_body_ready();
}

void ThreadedFetch::on_body_ready() {
  while (!cancelled() && pass_request_piece()) {
  }
}

bool ThreadedFetch::pass_request_piece() {
  std::unique_lock lock(channel_->mutex);
  if (!channel_->wants_body || channel_->request_end || channel_->request_bytes.size() >= Channel::kCapacity)
    return false;
  const size_t room = Channel::kCapacity - channel_->request_bytes.size();
  lock.unlock();
  const http::BodyRead read = stream_.read_body(room);
  if (cancelled() || read.kind == http::BodyRead::Kind::wait) return false;
  lock.lock();
  channel_->request_bytes += read.bytes.view();
  if (read.kind == http::BodyRead::Kind::end) channel_->request_end.emplace(stream_.request_trailers());
  channel_->thread.ring();
  return true;
}

void ThreadedFetch::on_credit() {
  const bool has_credit = stream_.credit(Channel::kCapacity) > 0;
  std::unique_lock lock(channel_->mutex);
  const std::vector<ResponseHeadCopy> heads = std::exchange(channel_->heads, {});
  Slice bytes;
  if (has_credit && !channel_->response_bytes.empty()) {
    bytes = Slice::copy_of(channel_->response_bytes);
    channel_->response_bytes.clear();
    if (!channel_->outcome) channel_->thread.ring();
  }
  std::optional<FieldsCopy> early_end;
  if (channel_->response_bytes.empty()) early_end.swap(channel_->early_end);
  // Only once the task is done, so that a retry or the next request finds its place in the pool free.
  std::optional<Channel::Outcome> outcome;
  if (!task_ && channel_->response_bytes.empty()) outcome.swap(channel_->outcome);
  lock.unlock();
  deliver_heads(heads);
  if (!cancelled() && !bytes.empty()) stream_.send_data(std::move(bytes));
  if (!cancelled() && early_end) deliver_early_end(*early_end);
  if (!cancelled() && outcome) conclude(std::move(*outcome));
}

void ThreadedFetch::deliver_heads(const std::vector<ResponseHeadCopy>& heads) {
  for (const ResponseHeadCopy& copy : heads) {
    if (cancelled()) return;
    Arena arena;
    http::ResponseHead head(arena);
    head.status = copy.status;
    head.reason = copy.reason;
    head.framing = copy.framing;
    copy.fields.lend_to(head.fields);
    answer_began_ = !head.is_interim();
    stream_.send_head(head);
  }
}

void ThreadedFetch::deliver_early_end(const FieldsCopy& copy) {
  Arena arena;
  http::Fields trailers(arena);
  copy.lend_to(trailers);
  observer_.on_answered_early(trailers);
}

void ThreadedFetch::conclude(Channel::Outcome outcome) {
  if (outcome.kind == Channel::Outcome::Kind::failed) return observer_.on_failed(outcome.failure);
  io::SocketPtr socket = adopt_connection(loop_, std::move(outcome.connection));
  if (outcome.kind == Channel::Outcome::Kind::upgraded) return observer_.on_upgraded(std::move(socket), {});
  Arena arena;
  http::Fields trailers(arena);
  outcome.trailers.lend_to(trailers);
  observer_.on_answered(std::move(socket), trailers);
}

}  // namespace proxyd::backend
