#include "handlers/backend/http1/threaded_round_trip.h"

#include <algorithm>

#include "core/base/arithmetic.h"
#include "core/base/recycling_allocator.h"
#include "handlers/backend/faults.h"

namespace proxyd::backend {

namespace {

// Covers the thread's stack and loop, the bridge, and the buffer blocks on both sides.
constexpr size_t kThreadMemory = 128 * kKiB;
// A round trip counts that memory once its response begins to pile up, or if it is still going this long
// after it first waited for its client. Counting every round trip would make memory seem short under any
// heavy load.
constexpr Duration kTimeToBeSlow = std::chrono::milliseconds(250);
// A longer response counts it from its head on, before its own bytes can fill the budget.
constexpr uint64_t kLargestBriefBody = kMiB;
constexpr Duration kLongestWaitBeforeReclaim = std::chrono::seconds(5);
// Reclaiming is repeated, since the freed thread may go to another address whose turn it is.
constexpr Duration kThreadReclaimInterval = std::chrono::milliseconds(100);

}  // namespace

ThreadedRoundTrip::ThreadedRoundTrip(io::Loop& loop, TransportContext& context, http::Stream& stream,
                                     ThreadedRoundTripObserver& observer, const RoundTripPlan& plan,
                                     Detached connection, User user)
    : loop_(loop),
      context_(context),
      stream_(stream),
      observer_(observer),
      user_(user),
      plan_(std::allocate_shared<ThreadPlan>(RecyclingAllocator<ThreadPlan>(), plan)),
      bridge_(std::allocate_shared<ThreadBridge>(RecyclingAllocator<ThreadBridge>())) {
  plan_->connection = std::move(connection);
  bridge_->stock = context.blocks.stock();
  // The heap is fastest when memory is freed by the thread that allocated it.
  bridge_->heads.reserve(1);
  bridge_->batches.reserve(1);
}

void ThreadedRoundTrip::start() {
  bridge_->worker = {&loop_, Callback::to<&ThreadedRoundTrip::on_wake>(this)};
  found_pool_busy_ = context_.threads.is_saturated();
  task_ = context_.threads.submit([plan = plan_, bridge = bridge_] { run_thread_task(*plan, *bridge); },
                                  [this](const std::exception_ptr& thrown) {
                                    release();
                                    if (thrown) return observer_.on_failed({faults::kOutOfResources});
                                    on_credit();
                                  },
                                  user_.client);
  if (!task_) return observer_.on_failed({faults::kThreadQueueFull});
  if (!user_.is_exempt) context_.thread_users.set(*this, user_.client, 1);
  gives_up_at_ = loop_.now() + plan_->limits.thread_timeout;
  loop_.arm(wait_, std::min(plan_->limits.thread_timeout / 2, kLongestWaitBeforeReclaim));
}

bool ThreadedRoundTrip::is_queued() const {
  const std::lock_guard lock(bridge_->mutex);
  return found_pool_busy_ && !bridge_->started;
}

bool ThreadedRoundTrip::holds_up_others() const {
  return task_ && context_.threads.queued() > 0 && context_.threads.is_saturated();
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
  bridge_->wake_thread();
}

void ThreadedRoundTrip::cancel() {
  cancelled_ = true;
  task_ = {};
  release();
  wait_.cancel();
  slow_.cancel();
  loop_.dispose(this);
  const std::lock_guard lock(bridge_->mutex);
  bridge_->cancelled = true;
  bridge_->worker = {};
  bridge_->wake_thread();
}

bool ThreadedRoundTrip::has_started() const {
  const std::lock_guard lock(bridge_->mutex);
  return bridge_->started;
}

// If any of the heaviest address's round trips has a thread, its oldest does.
void ThreadedRoundTrip::reclaim_thread() {
  const ClientUsage* largest = context_.thread_users.largest();
  const uint64_t own = std::max<uint64_t>(context_.thread_users.held_by(user_.client), 1);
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
  on_credit();
  on_body_ready();
}

void ThreadedRoundTrip::note_waiting_for_client() {
  if (!threads_memory_ && !slow_.armed()) loop_.arm(slow_, kTimeToBeSlow);
}

void ThreadedRoundTrip::count_thread_memory() { threads_memory_.emplace(kThreadMemory); }

// Also frees the slices that the thread has finished with.
size_t ThreadedRoundTrip::request_bytes_wanted() {
  const std::lock_guard lock(bridge_->mutex);
  if (bridge_->has_request_bytes) return 0;
  bridge_->request_bytes.clear();
  return bridge_->request_bytes_wanted;
}

void ThreadedRoundTrip::on_body_ready() {
  const size_t wanted = cancelled_ ? 0 : request_bytes_wanted();
  if (wanted == 0) return;
  Chain body;
  http::BodyRead::Kind kind = http::BodyRead::Kind::data;
  while (kind == http::BodyRead::Kind::data && body.size() < wanted) {
    http::BodyRead read = stream_.read_body(wanted - body.size());
    if (cancelled_) return;
    kind = read.kind;
    body.append(std::move(read.bytes));
  }
  if (kind == http::BodyRead::Kind::wait && body.empty()) return note_waiting_for_client();
  if (body.size() > ThreadBridge::kCopySize) context_.blocks.restock();
  const std::lock_guard lock(bridge_->mutex);
  while (!body.empty()) bridge_->request_bytes.push_back(body.take_front(body.size()));
  bridge_->has_request_bytes = !bridge_->request_bytes.empty();
  bridge_->request_bytes_wanted = 0;
  if (kind == http::BodyRead::Kind::end) bridge_->request_end.emplace(stream_.request_trailers());
  bridge_->wake_thread();
}

// Batches are taken even without credit, so that their blocks are soon lent again. The window bounds them.
void ThreadedRoundTrip::on_credit() {
  std::unique_lock lock(bridge_->mutex);
  const std::vector<ResponseHeadCopy> heads = std::exchange(bridge_->heads, {});
  std::vector<BodyBatch> batches = std::exchange(bridge_->batches, {});
  for (const BodyBatch& batch : batches)
    bridge_->window = subtract_or_zero(bridge_->window, batch.copied.size() + batch.loan.block().size());
  const std::optional<FieldsCopy> early_end = std::exchange(bridge_->early_end, {});
  const bool lacked_block = std::exchange(bridge_->lacked_block, false);
  const bool sent_body = std::exchange(bridge_->sent_body, false);
  const std::optional<Instant> sending_since = std::exchange(bridge_->sending_since, {});
  // The outcome waits for the task to end, so that a retry or the next request finds room in the thread pool.
  std::optional<ThreadBridge::Outcome> outcome;
  if (!task_) outcome.swap(bridge_->outcome);
  lock.unlock();
  if (sending_since && !cancelled_) observer_.on_sending_began(*sending_since);
  if (sent_body && !cancelled_) observer_.on_body_sent();
  deliver_heads(heads);
  for (BodyBatch& batch : batches) deliver_batch(std::move(batch));
  if (lacked_block) context_.blocks.restock();
  if (!cancelled_ && early_end) deliver_early_end(*early_end);
  if (!cancelled_ && task_ && answer_began_) update_window();
  if (!cancelled_ && outcome) conclude(std::move(*outcome));
}

void ThreadedRoundTrip::deliver_batch(BodyBatch batch) {
  if (!cancelled_ && !batch.copied.empty()) stream_.send_data(Slice::copy_of(batch.copied));
  if (!batch.loan) return;
  if (!cancelled_ && !batch.loan.block().empty()) stream_.send_data(batch.loan.block());
  if (task_ && batch.loan.users() > 0 && !threads_memory_) count_thread_memory();
  // If the client has taken all the bytes, this frees the block, and the stock gets the same one back.
  batch = {};
  context_.blocks.restock();
}

void ThreadedRoundTrip::update_window() {
  const size_t credit = stream_.credit(kBulkSize);
  if (cancelled_) return;
  if (credit == 0) note_waiting_for_client();
  const std::lock_guard lock(bridge_->mutex);
  bridge_->window = credit > 0 ? std::max(credit, ThreadBridge::kCopySize) : 0;
  if (credit > 0 && std::exchange(bridge_->awaits_window, false)) bridge_->wake_thread();
}

void ThreadedRoundTrip::deliver_heads(const std::vector<ResponseHeadCopy>& heads) {
  for (const ResponseHeadCopy& copy : heads) {
    if (cancelled_) return;
    InlineArena<2 * kKiB> arena;
    http::ResponseHead head(arena);
    head.status = copy.status;
    head.reason = copy.reason;
    head.framing = copy.framing;
    copy.fields.add_views_to(head.fields);
    answer_began_ = !head.is_interim();
    if (task_ && head.framing.content_length > kLargestBriefBody) count_thread_memory();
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
  if (outcome.kind == ThreadBridge::Outcome::Kind::upgraded)
    return observer_.on_upgraded({adopt_connection(loop_, std::move(outcome.connection))});
  if (outcome.connection.fd) observer_.on_connection_free(std::move(outcome.connection));
  Arena arena;
  http::Fields trailers(arena);
  outcome.trailers.add_views_to(trailers);
  observer_.on_answered(nullptr, trailers);
}

}  // namespace proxyd::backend
