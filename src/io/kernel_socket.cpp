#include "io/kernel_socket.h"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "io/kernel_loop.h"

namespace proxyd::io {
namespace {

// One send's share of a turn.
constexpr size_t kMostRunsPerSend = 64;
constexpr size_t kMostBytesPerSend = kMiB;

// Left to itself, the kernel queues megabytes for a peer that reads nothing, from memory that all sockets
// share. Bytes that are on the wire do not count, so this does not slow a long, fast path.
constexpr int kMostUnsent = 128 * kKiB;
// A peer that has taken this much is really reading, and may be handed a whole bulk while another leaves.
constexpr uint64_t kProvenReader = 2 * kMiB;
constexpr int kMostUnsentOnceProven = 2 * kBulkSize;

ssize_t count_or_error(ssize_t result) { return result < 0 ? -errno : result; }

size_t subtract_or_zero(size_t from, size_t amount) { return from - std::min(from, amount); }

int take_socket_error(int fd) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

}  // namespace

KernelSocket::KernelSocket(KernelLoop& loop, os::Fd fd, SocketHandler& handler)
    : loop_(loop), fd_(std::move(fd)) {
  handler_ = &handler;
}

template <class Function>
void KernelSocket::tell(const char* method, const Function& message) {
  if (!closed()) loop_.call({typeid(*handler_), method}, [&] { message(*handler_); });
}

void KernelSocket::start_connected() {
  if (const int error = enrol(); error != 0) fail(error);
}

void KernelSocket::start_connecting(int outcome) {
  if (outcome == 0 || outcome == EINPROGRESS) {
    phase_ = outcome == 0 ? Phase::connect_unreported : Phase::connecting;
    start_connected();
  } else {
    fail(outcome);
  }
  if (phase_ == Phase::connecting && send_error_ == 0) return await_room();
  phase_ = Phase::connect_unreported;
  mark_ready();
}

void KernelSocket::fail(int error) {
  receive_error_ = send_error_ = static_cast<uint16_t>(error);
  readable_ = peer_reset_ = true;
}

void KernelSocket::dismiss_handler() {
  handler_ = nullptr;
  ListNode<ReadyTag>::unlink();
  ListNode<FlushedTag>::unlink();
  if (!sending_) output_.clear();
}

void KernelSocket::mark_ready() {
  if (!closed() && !ListNode<ReadyTag>::linked()) loop_.mark_ready(*this);
}

void KernelSocket::mark_flushed() {
  if (!closed() && !ListNode<FlushedTag>::linked()) loop_.mark_flushed(*this);
}

void KernelSocket::note_events(uint32_t events) {
  const bool broken = (events & (POLLERR | POLLHUP)) != 0;
  if (phase_ == Phase::connecting && (broken || (events & POLLOUT) != 0)) {
    phase_ = Phase::connect_unreported;
    // A reset shows that the connection was made, and what came before it can still be read.
    const int error = broken ? take_socket_error(fd_.get()) : 0;
    if (error == ECONNRESET || error == EPIPE) {
      send_error_ = static_cast<uint16_t>(error);
    } else if (error != 0) {
      fail(error);
    }
  }
  if ((events & POLLERR) != 0) peer_reset_ = true;
  if ((events & (POLLRDHUP | POLLHUP)) != 0 && !peer_reset_) peer_ended_ = true;
  if (blocked_ && (broken || (events & POLLOUT) != 0)) {
    blocked_ = false;
    mark_flushed();
  }
}

void KernelSocket::serve() {
  if (closed() || phase_ == Phase::connecting) return;
  if (!awaits_turn_) ListNode<ReadyTag>::unlink();
  if (phase_ == Phase::connect_unreported) return report_connect();
  if (wanted_input_ != 0 && readable_ && !awaits_turn_) take_input();
  if (watching_hangup_) report_hangup();
}

void KernelSocket::take_input() {
  if (!backlogged_ || wanted_input_ == kSmallSize) return receive_directly();
  awaits_turn_ = true;
  loop_.mark_backlogged(*this);
}

void KernelSocket::serve_backlog() {
  awaits_turn_ = false;
  receive_directly();
  if (watching_hangup_) report_hangup();
}

void KernelSocket::report_connect() {
  phase_ = Phase::open;
  // Takes up what was asked for meanwhile.
  if (wanted_input_ != 0) seek_input();
  if (watching_hangup_) {
    await_hangup();
    mark_ready();
  }
  if (owes_drained_ || owes_fin_) mark_flushed();
  tell("on_connected", [&](SocketHandler& handler) { handler.on_connected(receive_error_); });
}

void KernelSocket::watch_hangup() {
  if (watching_hangup_) return;
  watching_hangup_ = true;
  if (phase_ != Phase::open) return;
  if (peer_left()) mark_ready();
  await_hangup();
}

void KernelSocket::report_hangup() {
  if (peer_ended_ && !told_ended_) {
    told_ended_ = true;
    tell("on_hangup", [](SocketHandler& handler) { handler.on_hangup(false); });
  }
  if (peer_reset_ && !told_reset_) {
    told_reset_ = true;
    tell("on_hangup", [](SocketHandler& handler) { handler.on_hangup(true); });
  }
}

void KernelSocket::receive(size_t most) {
  const bool outstanding = wanted_input_ != 0;
  wanted_input_ = static_cast<uint32_t>(std::clamp(most, kSmallSize, kBulkSize));
  if (!outstanding && phase_ == Phase::open) seek_input();
}

void KernelSocket::seek_input() {
  if (readable_) {
    mark_ready();
  } else {
    await_input();
  }
}

void KernelSocket::receive_directly() {
  if (receive_error_ != 0) return finish_receive(-receive_error_, {});
  const bool bulk = wanted_input_ > kSmallSize;
  const size_t most = bulk ? loop_.allow_receive(wanted_input_) : kSmallSize;
  if (most >= kLargeTransfer && !read_until_dry_ && receive_by_shortcut(most)) return;
  Slice bytes = Slice::with_room(most);
  const ssize_t result = count_or_error(recv(fd_.get(), bytes.spare().data(), most, MSG_DONTWAIT));
  backlogged_ = bulk && result == static_cast<ssize_t>(most);
  if (result > 0) {
    bytes.grow(result);
    if (bulk) loop_.count_received(bytes.size());
    readable_ = bytes.size() == most || read_until_dry_;
    // Copying a little out costs less than a second recv(), and keeps the large block free and in the cache.
    if (bytes.size() < kLargeTransfer && most > kSmallSize) bytes.shrink_to_fit();
  }
  finish_receive(result, std::move(bytes));
}

// False if an ordinary receive has to do. What the other socket has no room for is read back, so that one
// pipe serves them all, and no connection holds one.
bool KernelSocket::receive_by_shortcut(size_t most) {
  const Shortcut shortcut = handler_->offer_shortcut();
  KernelSocket* const to = kernel_socket_of(shortcut.to);
  Pipe* const pipe = to != nullptr && to->may_send() ? loop_.pipe() : nullptr;
  if (pipe == nullptr) return false;
  const ssize_t result = pipe->fill_from(fd_.get(), most);
  if (result == 0) return false;
  backlogged_ = result == static_cast<ssize_t>(most);
  if (result < 0) {
    finish_receive(result, {});
    return true;
  }
  const auto count = static_cast<size_t>(result);
  loop_.count_received(count);
  // The pipe may have run out of slots before the socket ran dry.
  readable_ = backlogged_ || count < shortcut.most;
  wanted_input_ = 0;
  const size_t passed = to->send_from(*pipe, std::min<uint64_t>(count, shortcut.most));
  Slice rest = pipe->take(count - passed);
  tell("on_shortcut_taken",
       [&](SocketHandler& handler) { handler.on_shortcut_taken(passed, std::move(rest)); });
  return true;
}

size_t KernelSocket::send_from(Pipe& pipe, size_t count) {
  if (!output_.empty()) send_directly(MSG_MORE);
  if (!output_.empty() || !may_send()) return 0;
  const ssize_t result = pipe.drain_to(fd_.get(), count);
  if (result != 0) note_sent(result, count);
  return std::max<ssize_t>(result, 0);
}

void KernelSocket::finish_receive(ssize_t result, Slice bytes) {
  if (result == -EAGAIN || result == -EINTR) {
    readable_ = result == -EINTR;
    return seek_input();
  }
  wanted_input_ = 0;
  if (result > 0)
    return tell("on_received", [&](SocketHandler& handler) { handler.on_received(std::move(bytes)); });
  readable_ = true;
  // The kernel reports a reset once. If a send took it, this end of input is no clean one.
  if (result == 0 && send_error_ != EPIPE && !peer_ended_) result = -send_error_;
  if (result == 0) {
    peer_ended_ = true;
    tell("on_input_ended", [](SocketHandler& handler) { handler.on_input_ended(); });
  } else {
    receive_error_ = static_cast<uint16_t>(-result);
    peer_reset_ = true;
    tell("on_receive_failed", [&](SocketHandler& handler) { handler.on_receive_failed(receive_error_); });
  }
  if (watching_hangup_) report_hangup();
}

void KernelSocket::flush() {
  owes_drained_ = true;
  if (output_.size() >= kLargeTransfer && may_send()) send_directly();
  if (!blocked_) mark_flushed();
}

void KernelSocket::end_output() {
  owes_fin_ = true;
  mark_flushed();
}

void KernelSocket::send_output() {
  if (phase_ != Phase::open) return;
  if (!output_.empty() && may_send()) {
    if (output_.size() >= kLargeTransfer) {
      send_directly();
    } else {
      send_small_output();
    }
  }
  if (!sending_) settle_output();
}

void KernelSocket::send_directly(int flags) {
  flags |= MSG_NOSIGNAL | MSG_DONTWAIT;
  if (const std::string_view run = output_.front(); run.size() == output_.size()) {
    return finish_send(count_or_error(send(fd_.get(), run.data(), run.size(), flags)), run.size());
  }
  std::array<iovec, kMostRunsPerSend> runs;
  const size_t count = output_.gather(runs);
  msghdr message{.msg_iov = runs.data()};
  size_t offered = 0;
  while (message.msg_iovlen < count && offered < kMostBytesPerSend)
    offered += runs[message.msg_iovlen++].iov_len;
  finish_send(count_or_error(sendmsg(fd_.get(), &message, flags)), offered);
}

void KernelSocket::finish_send(ssize_t result, size_t offered) {
  if (result > 0) output_.drop_front(result);
  note_sent(result, offered);
}

void KernelSocket::note_sent(ssize_t result, size_t offered) {
  if (result == -EINTR) return;
  if (result < 0 && result != -EAGAIN) {
    send_error_ = static_cast<uint16_t>(-result);
    peer_reset_ = true;
    if (watching_hangup_) mark_ready();
    return;
  }
  const size_t sent = std::max<ssize_t>(result, 0);
  const uint64_t before = std::exchange(bytes_sent_, bytes_sent_ + sent);
  const auto has_just_passed = [&](uint64_t mark) { return before < mark && bytes_sent_ >= mark; };
  if (has_just_passed(kLargeTransfer) || has_just_passed(kProvenReader)) {
    const int limit = most_unsent();
    setsockopt(fd_.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &limit, sizeof limit);
  }
  if (sent < offered) {
    blocked_ = true;
    await_room();
  }
}

int KernelSocket::most_unsent() const {
  return bytes_sent_ < kProvenReader ? kMostUnsent : kMostUnsentOnceProven;
}

void KernelSocket::settle_output() {
  if (send_error_ == 0 && !output_.empty()) {
    if (!blocked_) mark_flushed();
    return;
  }
  const bool owed = owes_drained_ || !output_.empty();
  if (owes_fin_ && send_error_ == 0) shutdown(fd_.get(), SHUT_WR);
  owes_drained_ = owes_fin_ = false;
  if (!owed) return;
  if (send_error_ == 0) return tell("on_drained", [](SocketHandler& handler) { handler.on_drained(); });
  output_.clear();
  tell("on_send_failed", [&](SocketHandler& handler) { handler.on_send_failed(send_error_); });
}

size_t KernelSocket::send_room(size_t wanted) {
  const size_t assured = subtract_or_zero(kSmallSize, output_.size());
  if (wanted <= assured) return wanted;
  const size_t spare = awaits_room() ? 0 : subtract_or_zero(kernel_room(), output_.size());
  const size_t room = std::min(wanted, std::max(assured, spare));
  if (room == 0) {
    // The caller now waits for on_drained(), whether or not it has flushed.
    owes_drained_ = true;
    if (!blocked_) mark_flushed();
  }
  return room;
}

size_t KernelSocket::kernel_room() const {
  std::array<uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  if (getsockopt(fd_.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return kLargeTransfer;
  // TCP counts its queue in the first, and Unix sockets in the second.
  const size_t used = std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
  // The kernel charges its own overhead to the same buffer.
  const size_t room = subtract_or_zero(memory[SK_MEMINFO_SNDBUF], used) / 4 * 3;
  int unsent = 0;
  if (used > 0) ioctl(fd_.get(), SIOCOUTQNSD, &unsent);
  return std::min(room, subtract_or_zero(most_unsent(), unsent));
}

void KernelSocket::reset_on_close() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

uint64_t KernelSocket::bytes_delivered() const {
  int queued = 0;
  if (ioctl(fd_.get(), SIOCOUTQ, &queued) != 0) return bytes_sent_;
  // A Unix socket's figure includes overhead, so this errs low until the peer has read everything.
  return subtract_or_zero(bytes_sent_, queued);
}

}  // namespace proxyd::io
