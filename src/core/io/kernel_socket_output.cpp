// The sending half of a KernelSocket.
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/base/arithmetic.h"
#include "core/io/kernel_loop.h"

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

}  // namespace

void KernelSocket::flush() {
  owes_drained_ = true;
  if (output_.size() >= kLargeTransfer && may_send()) send_directly();
  if (!blocked_) mark_flushed();
}

void KernelSocket::end_output() {
  owes_fin_ = true;
  mark_flushed();
}

void KernelSocket::mark_flushed() {
  if (!closed() && !ListNode<FlushedTag>::linked()) loop_.mark_flushed(*this);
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

size_t KernelSocket::send_from(Pipe& pipe, size_t count) {
  if (!output_.empty()) send_directly(MSG_MORE);
  size_t sent = 0;
  // A signal, such as SIGSTOP, also cuts a splice short. Only EAGAIN promises news of room.
  while (sent < count && output_.empty() && may_send()) {
    const ssize_t result = pipe.drain_to(fd_.get(), count - sent);
    if (result == 0) break;
    note_sent(result, result > 0 ? result : count - sent);
    sent += std::max<ssize_t>(result, 0);
  }
  return sent;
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

bool KernelSocket::has_sent_within(Duration time) const {
  tcp_info info{};
  socklen_t size = sizeof(info);
  return getsockopt(fd_.get(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
         std::chrono::milliseconds(info.tcpi_last_data_sent) < time;
}

uint64_t KernelSocket::bytes_delivered() const {
  int queued = 0;
  if (ioctl(fd_.get(), SIOCOUTQ, &queued) != 0) return bytes_sent_;
  // A Unix socket's figure includes overhead, so this errs low until the peer has read everything.
  return subtract_or_zero(bytes_sent_, queued);
}

}  // namespace proxyd::io
