#include "core/io/kernel_loop.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <cerrno>

#include "core/base/arithmetic.h"

namespace proxyd::io {
namespace {

// A long run of sends may make no callback, and its time must not be charged to the next callback.
constexpr size_t kSendsPerClockReading = 32;

constexpr std::string_view kLoopbackCongestionControl = "reno";

// Returns 0, EINPROGRESS or another errno.
int start_connecting(int fd, const os::SocketAddress& address) {
  const int on = 1;
  if (!address.is_unix()) setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  // Loopback has no congestion to control, and the system's choice, such as BBR, may pace it at some cost.
  if (!address.is_unix() && address.ip().is_loopback())
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, kLoopbackCongestionControl.data(),
               kLoopbackCongestionControl.size());
  return ::connect(fd, address.get(), address.size()) == 0 ? 0 : errno;
}

}  // namespace

SocketPtr KernelLoop::adopt(os::Fd socket, SocketHandler& handler) {
  KernelSocket* adopted = make_socket(std::move(socket), handler);
  adopted->start_connected();
  return SocketPtr(adopted);
}

SocketPtr KernelLoop::connect(const os::SocketAddress& address, SocketHandler& handler) {
  os::Fd fd(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int outcome = fd ? start_connecting(fd.get(), address) : errno;
  KernelSocket* socket = make_socket(std::move(fd), handler);
  socket->start_connecting(outcome);
  return SocketPtr(socket);
}

Result<> KernelLoop::listen_for_posts() {
  wake_fd_.reset(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!wake_fd_) return system_error("cannot create an eventfd", errno);
  wake_watcher_ = watch(wake_fd_.get(), {.readable = true}, [this](Readiness) {
    eventfd_t count = 0;
    eventfd_read(wake_fd_.get(), &count);
    run_posted();
  });
  return {};
}

void KernelLoop::shut_down() {
  drop_unfinished_work();
  wake_watcher_.reset();
}

void KernelLoop::serve_ready_sockets() {
  List<KernelSocket, ReadyTag> due;
  due.take_all(ready_);
  while (KernelSocket* socket = due.pop_front()) socket->serve();
  serve_backlogged();
}

void KernelLoop::serve_backlogged() {
  receive_budget_ = kBackloggedBytesPerTurn;
  while (receive_budget_ > 0 && !backlogged_.empty()) {
    const size_t budget = receive_budget_;
    backlogged_.pop_front()->serve_backlog();
    // A receive has a fixed cost, so charge a minimum for it.
    receive_budget_ = std::min(receive_budget_, subtract_or_zero(budget, kAssuredReceive));
  }
  receive_budget_ = kFreshBytesPerTurn;
}

size_t KernelLoop::allow_receive(size_t wanted) const {
  return limit_receive(receive_budget_ > 0 ? wanted : std::min(wanted, kAssuredReceive));
}

void KernelLoop::send_flushed() {
  List<KernelSocket, FlushedTag> due;
  due.take_all(flushed_);
  for (size_t count = 1; KernelSocket* socket = due.pop_front(); ++count) {
    socket->send_output();
    if (count % kSendsPerClockReading == 0) restart_callback_clock();
  }
  free_closed();
}

Pipe* KernelLoop::pipe() {
  if (!pipe_) pipe_ = Pipe::open();
  return pipe_ ? &*pipe_ : nullptr;
}

void KernelLoop::wake() { eventfd_write(wake_fd_.get(), 1); }

void KernelLoop::free_closed() {
  while (const KernelSocket* socket = closed_.pop_front()) delete socket;
}

bool is_transient_accept_error(int error) {
  switch (error) {
    case EAGAIN:
    case EINTR:
    case ECONNABORTED:
    case EPROTO:
    case ENETDOWN:
    case ENETUNREACH:
    case EHOSTDOWN:
    case EHOSTUNREACH:
    case ENONET: return true;
    default: return false;
  }
}

void ReadinessCallback::operator()(Loop& loop, uint32_t events) const {
  const Readiness readiness{.readable = (events & ~uint32_t{POLLOUT}) != 0,
                            .writable = (events & POLLOUT) != 0};
  loop.call(CallbackName(function_->target_type()),
            [function = function_, readiness] { (*function)(readiness); });
}

uint32_t poll_events_for(Readiness interest) {
  return (interest.readable ? POLLIN : 0) | (interest.writable ? POLLOUT : 0);
}

}  // namespace proxyd::io
