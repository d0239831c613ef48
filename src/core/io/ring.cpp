#include "core/io/ring.h"

#include <liburing.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <span>

namespace proxyd::io {
namespace {

constexpr unsigned kMostEntries = 512;
constexpr unsigned kFewestEntries = 16;
constexpr unsigned kCompletionsPerEntry = 16;
constexpr uint16_t kBufferCount = 256;
constexpr uint16_t kBufferGroup = 0;
constexpr size_t kLargestPage = 64 * kKiB;
constexpr size_t kMessagesPerSubmit = 128;
constexpr size_t kRunsPerMessage = 12;
constexpr unsigned kLongQueue = 64;
constexpr int kSubmitAttempts = 1000;
constexpr int kClosingWaits = 100;
constexpr Duration kClosingWait = std::chrono::milliseconds(20);

// An operation's user_data is its target's address, with the Operation in the low bits.
constexpr uint64_t kOperationMask = alignof(RingTarget) - 1;
constexpr uint64_t kNoTarget = 0;
static_assert(static_cast<uint64_t>(Operation::accept) <= kOperationMask);

uint64_t user_data_of(RingTarget& target, Operation operation) {
  return reinterpret_cast<uintptr_t>(&target) | static_cast<uint64_t>(operation);
}

RingTarget& target_of(uint64_t user_data) {
  return *reinterpret_cast<RingTarget*>(user_data & ~kOperationMask);  // NOLINT(performance-no-int-to-ptr)
}

// The provided buffers that the kernel picks from when bytes arrive, so that a waiting socket holds none.
class ReceiveBuffers {
 public:
  // 0 or a negated errno.
  int register_with(io_uring& ring) {
    io_uring_buf_reg registration{.ring_addr = reinterpret_cast<uintptr_t>(table()),
                                  .ring_entries = kBufferCount,
                                  .bgid = kBufferGroup};
    if (const int result = io_uring_register_buf_ring(&ring, &registration, 0); result < 0) return result;
    for (uint16_t id = 0; id < kBufferCount; ++id) offer(id);
    return 0;
  }

  Slice take(uint16_t id, int size) {
    Slice bytes = std::move(blocks_[id]);
    if (size > 0) bytes.grow(size);
    offer(id);
    return bytes;
  }

 private:
  struct alignas(kLargestPage) Table {
    Table() { entries.fill({}); }
    std::array<io_uring_buf, kBufferCount> entries;
  };

  io_uring_buf_ring* table() { return reinterpret_cast<io_uring_buf_ring*>(table_.get()); }

  void offer(uint16_t id) {
    blocks_[id] = Slice::with_room(kSmallSize);
    io_uring_buf& entry = table_->entries[offered_++ % kBufferCount];
    entry.addr = reinterpret_cast<uintptr_t>(blocks_[id].spare().data());
    entry.len = kSmallSize;
    entry.bid = id;
    io_uring_buf_ring_advance(table(), 1);
  }

  std::unique_ptr<Table> table_ = std::make_unique<Table>();
  size_t offered_ = 0;
  std::array<Slice, kBufferCount> blocks_;
};

// The kernel copies this when the send is submitted.
struct Message {
  msghdr header;
  std::array<iovec, kRunsPerMessage> runs;
};

// What newer kernels charge to the user's locked memory: the queues, a page for their heads, and one for the
// table of receive buffers.
uint64_t locked_bytes(unsigned entries) {
  const auto page = static_cast<uint64_t>(::sysconf(_SC_PAGESIZE));
  const auto in_pages = [page](uint64_t bytes) { return (bytes + page - 1) / page * page; };
  return in_pages(entries * sizeof(io_uring_sqe)) +
         in_pages(sizeof(io_uring_cqe) * kCompletionsPerEntry * entries) + 2 * page;
}

unsigned entries_within(uint64_t lockable_bytes) {
  unsigned entries = kMostEntries;
  while (entries > kFewestEntries && locked_bytes(entries) > lockable_bytes) entries /= 2;
  return entries;
}

}  // namespace

struct Ring::State {
  // 0 or a negated errno.
  int open(unsigned entries) {
    io_uring_params parameters{.cq_entries = entries * kCompletionsPerEntry,
                               .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN |
                                        IORING_SETUP_SUBMIT_ALL | IORING_SETUP_CQSIZE};
    int result = io_uring_queue_init_params(entries, &ring, &parameters);
    if (result < 0) return result;
    result = buffers.register_with(ring);
    if (result < 0) io_uring_queue_exit(&ring);
    return result;
  }

  void after_entering(int result) {
    // These errors are transient. Entries that were not submitted stay queued.
    PROXYD_CHECK(result >= 0 || result == -ETIME || result == -EINTR || result == -EBUSY ||
                 result == -EAGAIN || result == -ENOMEM || result == -EBADR);
    if (io_uring_sq_ready(&ring) > 0) return;
    messages_used = 0;
    completes_at_once = false;
  }

  void submit_all() {
    for (int attempt = 0; io_uring_sq_ready(&ring) > 0; ++attempt) {
      PROXYD_CHECK(attempt < kSubmitAttempts);
      after_entering(io_uring_submit_and_get_events(&ring));
    }
  }

  io_uring_sqe* next_entry() {
    if (io_uring_sq_space_left(&ring) == 0) submit_all();
    return io_uring_get_sqe(&ring);
  }

  void start(io_uring_sqe* entry, RingTarget& target, Operation operation) {
    entry->user_data = user_data_of(target, operation);
    ++unfinished;
  }

  void deliver(uint64_t user_data, int result, uint32_t flags) {
    Completion completion{.operation = static_cast<Operation>(user_data & kOperationMask),
                          .result = result,
                          .last = (flags & IORING_CQE_F_MORE) == 0,
                          .input_remains = (flags & IORING_CQE_F_SOCK_NONEMPTY) != 0};
    if ((flags & IORING_CQE_F_BUFFER) != 0) {
      completion.bytes = buffers.take(static_cast<uint16_t>(flags >> IORING_CQE_BUFFER_SHIFT), result);
      // Not every kind of socket sets the flag.
      if (completion.bytes.size() == kSmallSize) completion.input_remains = true;
    }
    if (completion.last) --unfinished;
    target_of(user_data).on_completion(completion);
  }

  io_uring ring{};
  size_t unfinished = 0;
  size_t messages_used = 0;
  bool completes_at_once = false;  // some queued operation will complete without waiting
  ReceiveBuffers buffers;
  std::array<Message, kMessagesPerSubmit> messages{};
};

Result<std::unique_ptr<Ring>> Ring::create(uint64_t lockable_bytes) {
  auto state = std::make_unique<State>();
  int result = -ENOMEM;
  // The user's other processes may have taken some of the locked memory.
  for (unsigned entries = entries_within(lockable_bytes); result == -ENOMEM && entries >= kFewestEntries;
       entries /= 2) {
    result = state->open(entries);
  }
  if (result == -ENOMEM) {
    return Error{"io_uring needs more locked memory than this user has left (ulimit -l)", ENOMEM};
  }
  if (result == -EINVAL) return Error{"io_uring needs Linux 6.1 or later", EINVAL};
  if (result < 0) return system_error("cannot set up io_uring", -result);
  io_uring_register_ring_fd(&state->ring);  // only an optimisation, so it may fail
  return std::unique_ptr<Ring>(new Ring(std::move(state)));
}

Ring::Ring(std::unique_ptr<State> state) : state_(std::move(state)) {}

Ring::~Ring() {
  submit();
  for (int waits = 0; state_->unfinished > 0; ++waits) {
    const size_t before = state_->unfinished;
    wait(kClosingWait);
    dispatch();
    if (state_->unfinished < before) waits = 0;
    PROXYD_CHECK(waits < kClosingWaits);
  }
  io_uring_queue_exit(&state_->ring);
}

void Ring::receive(RingTarget& target, int fd) {
  io_uring_sqe* entry = state_->next_entry();
  io_uring_prep_recv(entry, fd, nullptr, kSmallSize, 0);
  entry->flags |= IOSQE_BUFFER_SELECT;
  entry->buf_group = kBufferGroup;
  entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
  state_->start(entry, target, Operation::receive);
}

size_t Ring::send(RingTarget& target, int fd, const Chain& bytes) {
  // A send that waits in the ring is woken again and again by a half-closed peer, and ends up on a kernel
  // thread.
  constexpr int kFlags = MSG_NOSIGNAL | MSG_DONTWAIT;
  if (state_->messages_used == kMessagesPerSubmit) submit();
  io_uring_sqe* entry = state_->next_entry();
  size_t offered = 0;
  if (const std::string_view run = bytes.front(); run.size() == bytes.size()) {
    offered = run.size();
    io_uring_prep_send(entry, fd, run.data(), run.size(), kFlags);
  } else {
    Message& message = state_->messages[state_->messages_used++];
    message.header = {.msg_iov = message.runs.data(), .msg_iovlen = bytes.gather(message.runs)};
    for (const iovec& part : std::span(message.runs).first(message.header.msg_iovlen))
      offered += part.iov_len;
    io_uring_prep_sendmsg(entry, fd, &message.header, kFlags);
  }
  state_->start(entry, target, Operation::send);
  state_->completes_at_once = true;
  return offered;
}

void Ring::poll(RingTarget& target, Operation operation, int fd, uint32_t events, Repeat repeat) {
  io_uring_sqe* entry = state_->next_entry();
  if (repeat == Repeat::once) {
    io_uring_prep_poll_add(entry, fd, events);
  } else {
    io_uring_prep_poll_multishot(entry, fd, events);
  }
  state_->start(entry, target, operation);
}

void Ring::accept(RingTarget& target, int listener) {
  io_uring_sqe* entry = state_->next_entry();
  io_uring_prep_multishot_accept(entry, listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
  state_->start(entry, target, Operation::accept);
}

void Ring::cancel(RingTarget& target, Operation operation) {
  io_uring_sqe* entry = state_->next_entry();
  io_uring_prep_cancel64(entry, user_data_of(target, operation), 0);
  entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
  entry->user_data = kNoTarget;
}

void Ring::close(int fd) {
  io_uring_sqe* entry = state_->next_entry();
  // The completion is not skipped, because some kernels release the socket only when the wait ends.
  io_uring_prep_close(entry, fd);
  entry->user_data = kNoTarget;
  state_->completes_at_once = true;
}

bool Ring::has_work() const {
  const io_uring* ring = &state_->ring;
  return state_->completes_at_once || io_uring_cq_ready(ring) > 0 || io_uring_sq_ready(ring) >= kLongQueue;
}

void Ring::submit() { state_->submit_all(); }

void Ring::wait(Duration timeout) {
  io_uring* ring = &state_->ring;
  if (timeout == Duration::zero() || io_uring_cq_ready(ring) > 0) {
    return state_->after_entering(io_uring_submit_and_get_events(ring));
  }
  const auto seconds = std::chrono::floor<std::chrono::seconds>(timeout);
  __kernel_timespec limit{.tv_sec = seconds.count(), .tv_nsec = (timeout - seconds).count()};
  io_uring_cqe* first = nullptr;
  state_->after_entering(io_uring_submit_and_wait_timeout(ring, &first, 1, &limit, nullptr));
}

void Ring::dispatch() {
  io_uring* ring = &state_->ring;
  // Completions that a callback's own submit() adds belong to the next turn.
  for (unsigned left = io_uring_cq_ready(ring); left > 0; --left) {
    const io_uring_cqe& entry = ring->cq.cqes[*ring->cq.khead & ring->cq.ring_mask];
    const uint64_t user_data = entry.user_data;
    const int result = entry.res;
    const uint32_t flags = entry.flags;
    io_uring_cq_advance(ring, 1);
    if (user_data != kNoTarget) state_->deliver(user_data, result, flags);
  }
}

}  // namespace proxyd::io
