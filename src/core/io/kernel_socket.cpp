#include "core/io/kernel_socket.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "core/io/kernel_loop.h"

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

}  // namespace

KernelSocket::KernelSocket(KernelLoop& loop, os::Fd fd, SocketHandler& handler)
    : loop_(loop), fd_(std::move(fd)) {
  handler_ = &handler;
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
  if (most >= kLargeTransfer && !read_until_dry_ && receive_by_splice(most)) return;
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
  // The pipe may have run out of slots before the socket ran dry.
  readable_ = backlogged_ || count < splice_to.most || has_unread_input(fd_.get());
  wanted_input_ = 0;
  const size_t passed = to->send_from(*pipe, std::min<uint64_t>(count, splice_to.most));
  Slice rest = pipe->take(count - passed);
  tell("on_shortcut_taken", [&](SocketHandler& handler) { handler.on_spliced(passed, std::move(rest)); });
  return true;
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

}  // namespace proxyd::io
