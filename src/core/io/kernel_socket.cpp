#include "core/io/kernel_socket.h"

#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/base/arithmetic.h"
#include "core/io/kernel_loop.h"
#include "core/os/unix_socket.h"

namespace proxyd::io {
namespace {

int take_socket_error(int fd) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

bool has_unread_input(int fd) {
  int unread = 0;
  return ioctl(fd, FIONREAD, &unread) != 0 || unread > 0;
}

// Whether an error of sendfile() comes from the file or from a sandbox, rather than from the connection.
bool leaves_socket_usable(int error) {
  return error == EIO || error == EINVAL || error == ENOMEM || error == EOVERFLOW || error == ENOSYS ||
         error == EPERM;
}

// Limits on one send, so that one socket cannot take up a whole turn.
constexpr size_t kMostRunsPerSend = 64;
constexpr size_t kMostBytesPerSend = kMiB;

// The TCP_NOTSENT_LOWAT limit. Without it, the kernel queues megabytes for a peer that reads nothing, from
// memory that all sockets share. Bytes in flight do not count, so the limit does not slow a long, fast path.
constexpr size_t kMostUnsent = 128 * kKiB;
// The limit rises for a proven reader, so that one bulk can be queued while another is sent.
constexpr size_t kMostUnsentOnceProven = 2 * kBulkSize;
// A file's pages belong to the page cache, so its limit rises sooner and further. A slow start would also
// teach the peer to keep its receive window small.
constexpr uint64_t kProvenReaderOfFiles = 3 * kMostUnsent;
constexpr size_t kMostUnsentOfFile = 2 * kMiB;

// While one of these exists, the socket sends only full packets. Otherwise each acknowledgement that arrives
// during a long sendfile() pushes out a short one.
class Cork : Pinned {
 public:
  explicit Cork(int fd) : fd_(fd) { set(1); }
  ~Cork() { set(0); }

 private:
  void set(int value) const { setsockopt(fd_, IPPROTO_TCP, TCP_CORK, &value, sizeof value); }

  int fd_;
};

}  // namespace

KernelSocket::KernelSocket(KernelLoop& loop, os::Fd fd, SocketHandler& handler)
    : loop_(loop), fd_(std::move(fd)) {
  handler_ = &handler;
}

void KernelSocket::start_connected() {
  if (const int error = register_fd(); error != 0) fail(error);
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
  // Start the operations that were requested while connecting.
  if (wanted_input_ != 0) request_input();
  if (watching_hangup_) {
    await_hangup();
    mark_ready();
  }
  if (drained_due_ || fin_due_) mark_flushed();
  notify("on_connected", [&](SocketHandler& handler) { handler.on_connected(receive_error_); });
}

void KernelSocket::watch_hangup() {
  if (watching_hangup_) return;
  watching_hangup_ = true;
  if (phase_ != Phase::open) return;
  if (peer_left()) mark_ready();
  await_hangup();
}

void KernelSocket::report_hangup() {
  if (peer_ended_ && !reported_ended_) {
    reported_ended_ = true;
    notify("on_hangup", [](SocketHandler& handler) { handler.on_hangup(false); });
  }
  if (peer_reset_ && !reported_reset_) {
    reported_reset_ = true;
    notify("on_hangup", [](SocketHandler& handler) { handler.on_hangup(true); });
  }
}

void KernelSocket::receive(size_t most) {
  const bool outstanding = wanted_input_ != 0;
  wanted_input_ = static_cast<uint32_t>(std::clamp(most, kSmallSize, kBulkSize));
  if (!outstanding && phase_ == Phase::open) request_input();
}

void KernelSocket::request_input() {
  if (readable_) {
    mark_ready();
  } else {
    await_input();
  }
}

void KernelSocket::receive_directly() {
  if (receive_error_ != 0) return finish_receive(-receive_error_, {});
  const bool bulk = wanted_input_ > kSmallSize;
  size_t most =
      bulk ? std::max(handler_->limit_receive(loop_.allow_receive(wanted_input_)), kSmallSize) : kSmallSize;
  if (closed()) return;
  if (most >= kLargeTransfer && !read_until_eagain_ && receive_by_splice(most)) return;
  Slice bytes = receive_buffer(most);
  most = std::min(most, bytes.spare().size());
  const ssize_t result = count_or_error(recv(fd_.get(), bytes.spare().data(), most, MSG_DONTWAIT));
  backlogged_ = bulk && result == static_cast<ssize_t>(most);
  if (result > 0) {
    bytes.grow(result);
    if (bulk) loop_.count_received(bytes.size());
    readable_ = bytes.size() == most || read_until_eagain_;
    // Copying a little out costs less than a second recv(), and keeps the large block free and in the cache.
    if (bytes.size() < kLargeTransfer && most > kSmallSize) bytes.shrink_to_fit();
  }
  finish_receive(result, std::move(bytes));
}

// Returns false if an ordinary receive is needed instead. Bytes that the destination has no room for are read
// back from the pipe, so one pipe serves all sockets and no connection holds one.
bool KernelSocket::receive_by_splice(size_t most) {
  const SpliceTarget splice_to = handler_->offer_splice();
  KernelSocket* const to = kernel_socket_of(splice_to.to);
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
  // The pipe may have run out of buffers before the socket was drained.
  readable_ = backlogged_ || count < splice_to.most || has_unread_input(fd_.get());
  wanted_input_ = 0;
  const size_t passed = to->send_from(*pipe, std::min<uint64_t>(count, splice_to.most));
  Slice rest = pipe->take(count - passed);
  notify("on_spliced", [&](SocketHandler& handler) { handler.on_spliced(passed, std::move(rest)); });
  return true;
}

void KernelSocket::finish_receive(ssize_t result, Slice bytes) {
  if (result == -EAGAIN || result == -EINTR) {
    readable_ = result == -EINTR;
    return request_input();
  }
  wanted_input_ = 0;
  if (result > 0)
    return notify("on_received", [&](SocketHandler& handler) { handler.on_received(std::move(bytes)); });
  readable_ = true;
  // The kernel reports a reset only once. If a send consumed it, this end of input is not a clean one.
  if (result == 0 && send_error_ != EPIPE && !peer_ended_) result = -send_error_;
  if (result == 0) {
    peer_ended_ = true;
    notify("on_input_ended", [](SocketHandler& handler) { handler.on_input_ended(); });
  } else {
    receive_error_ = static_cast<uint16_t>(-result);
    peer_reset_ = true;
    notify("on_receive_failed", [&](SocketHandler& handler) { handler.on_receive_failed(receive_error_); });
  }
  if (watching_hangup_) report_hangup();
}

void KernelSocket::flush() {
  if (output_.size() >= kLargeTransfer && may_send()) {
    limit_unsent_bytes();
    send_directly();
  }
  flush_soon();
}

void KernelSocket::flush_soon() {
  drained_due_ = true;
  if (!blocked_) mark_flushed();
}

void KernelSocket::end_output() {
  fin_due_ = true;
  mark_flushed();
}

void KernelSocket::mark_flushed() {
  if (!closed() && !ListNode<FlushedTag>::linked()) loop_.mark_flushed(*this);
}

void KernelSocket::send_output() {
  if (phase_ != Phase::open) return;
  if (!output_.empty() && may_send()) {
    limit_unsent_bytes();
    if (output_.size() >= kLargeTransfer) {
      send_directly();
    } else {
      send_small_output();
    }
  }
  if (!sending_) after_send();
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
  limit_unsent_bytes();
  if (!output_.empty()) send_directly(MSG_MORE);
  size_t sent = 0;
  // A signal, such as SIGSTOP, also cuts a splice short. Only after EAGAIN is a writability event certain to
  // follow.
  while (sent < count && output_.empty() && may_send()) {
    const ssize_t result = pipe.drain_to(fd_.get(), count - sent);
    if (result == 0) break;
    note_sent(result, result > 0 ? result : count - sent);
    sent += std::max<ssize_t>(result, 0);
  }
  return sent;
}

std::optional<size_t> KernelSocket::send_file(int file, uint64_t offset, size_t most) {
  most = std::min(most, kMostBytesPerSend);
  const bool is_large = most > kMostUnsent && may_send();
  bool has_room =
      is_large && bytes_sent_ >= kProvenReaderOfFiles && kernel_room(most_unsent_of_file()) >= most;
  std::optional<Cork> cork;
  if (is_large) cork.emplace(fd_.get());
  if (!output_.empty() && may_send()) send_directly(MSG_MORE);
  size_t sent = 0;
  // As with a splice, only after EAGAIN is a writability event certain to follow.
  while (sent < most && output_.empty() && may_send()) {
    if (bytes_sent_ + most > kMostUnsent) set_most_unsent(most_unsent_of_file());
    const ssize_t result = send_pages(file, offset + sent, most - sent, std::exchange(has_room, false));
    if (result == 0 || leaves_socket_usable(static_cast<int>(-result)))
      return sent > 0 ? std::optional(sent) : std::nullopt;
    note_sent(result, result > 0 ? result : most - sent);
    sent += std::max<ssize_t>(result, 0);
  }
  return sent;
}

// sendfile() goes through a pipe of only 16 pages. One pass through the loop's large pipe costs less, but
// what the socket does not take has to be read back out.
ssize_t KernelSocket::send_pages(int file, uint64_t offset, size_t most, bool has_room) {
  Pipe* const pipe = has_room ? loop_.pipe() : nullptr;
  if (const ssize_t count = pipe != nullptr ? pipe->fill_from(file, offset, most) : 0; count > 0) {
    const ssize_t result = pipe->drain_to(fd_.get(), count);
    pipe->take(count - std::max<ssize_t>(result, 0));
    return result;
  }
  auto position = static_cast<off_t>(offset);
  return count_or_error(sendfile(fd_.get(), file, &position, most));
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
  bytes_sent_ += sent;
  if (sent < offered) {
    blocked_ = true;
    await_room();
  }
}

size_t KernelSocket::most_unsent() const { return is_proven_reader() ? kMostUnsentOnceProven : kMostUnsent; }

size_t KernelSocket::most_unsent_of_file() const {
  return bytes_sent_ >= kProvenReaderOfFiles ? kMostUnsentOfFile : kMostUnsent;
}

// A socket that has sent little is spared the system call.
void KernelSocket::limit_unsent_bytes() {
  if (bytes_sent_ >= kLargeTransfer) set_most_unsent(most_unsent());
}

void KernelSocket::set_most_unsent(size_t bytes) {
  const auto steps = static_cast<uint8_t>(bytes / kMostUnsent);
  if (std::exchange(unsent_limit_steps_, steps) == steps) return;
  const auto limit = static_cast<int>(bytes);
  setsockopt(fd_.get(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &limit, sizeof limit);
}

void KernelSocket::after_send() {
  if (send_error_ == 0 && !output_.empty()) {
    if (!blocked_) mark_flushed();
    return;
  }
  const bool owed = drained_due_ || !output_.empty();
  if (fin_due_ && send_error_ == 0) shutdown(fd_.get(), SHUT_WR);
  drained_due_ = fin_due_ = false;
  if (!owed) return;
  if (send_error_ == 0) return notify("on_drained", [](SocketHandler& handler) { handler.on_drained(); });
  output_.clear();
  notify("on_send_failed", [&](SocketHandler& handler) { handler.on_send_failed(send_error_); });
}

size_t KernelSocket::send_room(size_t wanted) {
  const size_t assured = subtract_or_zero(kSmallSize, output_.size());
  if (wanted <= assured) return wanted;
  const size_t spare = awaits_room() ? 0 : subtract_or_zero(kernel_room(most_unsent()), output_.size());
  const size_t room = std::min(wanted, std::max(assured, spare));
  // The caller now waits for on_drained(), whether or not it has flushed.
  if (room == 0) flush_soon();
  return room;
}

size_t KernelSocket::kernel_room(size_t unsent_limit) const {
  std::array<uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  if (getsockopt(fd_.get(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0) return kLargeTransfer;
  // TCP counts its queue in WMEM_QUEUED, and Unix sockets in WMEM_ALLOC.
  const size_t used = std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
  // The kernel charges its own overhead to the same buffer.
  const size_t room = subtract_or_zero(memory[SK_MEMINFO_SNDBUF], used) / 4 * 3;
  int unsent = 0;
  if (used > 0) ioctl(fd_.get(), SIOCOUTQNSD, &unsent);
  return std::min(room, subtract_or_zero(unsent_limit, unsent));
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

os::IpAddress KernelSocket::local_address() const {
  const std::optional<os::SocketAddress> address = os::SocketAddress::local_of(fd_.get());
  return address ? address->ip() : os::IpAddress();
}

pid_t KernelSocket::peer_process() const { return os::peer_credentials(fd_.get()).value_or(ucred{}).pid; }

uint64_t KernelSocket::bytes_delivered() const {
  int queued = 0;
  if (ioctl(fd_.get(), SIOCOUTQ, &queued) != 0) return bytes_sent_;
  // A Unix socket's count includes overhead, so this errs low until the peer has read everything.
  return subtract_or_zero(bytes_sent_, queued);
}

}  // namespace proxyd::io
