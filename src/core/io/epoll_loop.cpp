#include <sys/socket.h>

#include <cerrno>

#include "core/io/epoll_set.h"
#include "core/io/kernel_loop.h"

namespace proxyd::io {
namespace {

constexpr int kAcceptsPerTurn = 32;

// A socket that is registered once, edge-triggered. It asks for EPOLLOUT only after a send has blocked.
class EpollSocket final : public KernelSocket, EpollTarget {
 public:
  EpollSocket(KernelLoop& loop, EpollSet& set, os::Fd fd, SocketHandler& handler)
      : KernelSocket(loop, std::move(fd), handler), set_(set) {}

  os::Fd detach() override {
    dismiss_handler();
    set_.remove(fd_.get());
    return std::move(fd_);
  }

 private:
  // Events that can be pending even after a short read. A read stops short at urgent data, hence EPOLLPRI.
  static constexpr uint32_t kPendingAfterShortRead = EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI;

  uint32_t interest() const {
    return EPOLLET | EPOLLIN | kPendingAfterShortRead | (wants_epollout_ ? uint32_t{EPOLLOUT} : 0);
  }

  int register_fd() override {
    wants_epollout_ = awaits_room();
    return set_.add(fd_.get(), interest(), *this);
  }

  void await_room() override { want_epollout(true); }

  void want_epollout(bool wanted) {
    if (std::exchange(wants_epollout_, wanted) != wanted) set_.change(fd_.get(), interest());
  }

  void on_events(uint32_t events) override {
    // A Unix socket reports EPOLLOUT after every read by its peer, so stop asking for it.
    if (events == EPOLLOUT && !awaits_room()) return want_epollout(false);
    if ((events & kPendingAfterShortRead) != 0) read_until_eagain_ = true;
    if ((events & (EPOLLIN | kPendingAfterShortRead)) != 0) readable_ = true;
    note_events(events);
    serve();
  }

  void close() override {
    dismiss_handler();
    set_.forget(fd_.get());
    fd_.reset();
    loop_.free_later(*this);
  }

  EpollSet& set_;
  bool wants_epollout_ = false;
};

static_assert(sizeof(EpollSocket) <= 128);

// Accepts a bounded batch of connections each turn.
class EpollAcceptor final : public Acceptor, EpollTarget {
 public:
  EpollAcceptor(Loop& loop, EpollSet& set, int listener, AcceptHandler& handler)
      : loop_(loop), set_(set), listener_(listener), handler_(handler) {}
  ~EpollAcceptor() override { pause(); }

  void resume() override {
    if (std::exchange(active_, true)) return;
    error_ = set_.add(listener_, EPOLLIN | EPOLLEXCLUSIVE, *this);
    if (error_ != 0) loop_.defer(failure_);
  }

  void pause() override {
    failure_.cancel();
    if (std::exchange(active_, false)) set_.remove(listener_);
  }

  bool quiet() const override { return !active_; }

 private:
  void on_events(uint32_t /*events*/) override {
    // The handler may pause or destroy the acceptor, and either ends the registration.
    const EpollSet& set = set_;
    const EpollSet::RegistrationId registration = set.registration(listener_);
    for (int count = 0; count < kAcceptsPerTurn && set.find(registration) != nullptr; ++count) {
      os::Fd socket(accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!socket) {
        error_ = errno;
        if (!is_transient_accept_error(error_))
          loop_.call({typeid(handler_), "on_accept_failed"}, [this] { report_failure(); });
        return;
      }
      loop_.call({typeid(handler_), "on_accepted"}, [&] { handler_.on_accepted(std::move(socket)); });
    }
  }

  void report_failure() {
    pause();
    handler_.on_accept_failed(error_);
  }

  Loop& loop_;
  EpollSet& set_;
  int listener_;
  AcceptHandler& handler_;
  bool active_ = false;
  int error_ = 0;
  Deferred failure_{Callback::to<&EpollAcceptor::report_failure>(this)};
};

// A level-triggered registration of someone else's descriptor.
class EpollWatcher final : public Watcher, EpollTarget {
 public:
  EpollWatcher(Loop& loop, EpollSet& set, int fd, std::function<void(Readiness)> on_ready)
      : loop_(loop), set_(set), fd_(fd), on_ready_(std::move(on_ready)) {}
  ~EpollWatcher() override { want({}); }

  void want(Readiness interest) override {
    const uint32_t events = poll_events_for(interest);
    if (std::exchange(events_, events) == events) return;
    if (events == 0) {
      // A descriptor left in the set would still report errors.
      if (std::exchange(registered_, false)) set_.remove(fd_);
      unwatchable_.cancel();
    } else if (registered_) {
      set_.change(fd_, events);
    } else {
      register_fd();
    }
  }

 private:
  void register_fd() {
    registered_ = set_.add(fd_, events_, *this) == 0;
    if (!registered_) loop_.defer(unwatchable_);
  }

  // A descriptor that epoll refuses, such as a regular file, is always ready, as it is for poll().
  void report_unwatchable() {
    if (!registered_) register_fd();
    on_ready_(loop_, events_);
  }

  void on_events(uint32_t events) override {
    events &= events_ | EPOLLERR | EPOLLHUP;
    if (events != 0) on_ready_(loop_, events);
  }

  Loop& loop_;
  EpollSet& set_;
  int fd_;
  uint32_t events_ = 0;
  bool registered_ = false;
  ReadinessCallback on_ready_;
  Deferred unwatchable_{Callback::to<&EpollWatcher::report_unwatchable>(this)};
};

class EpollLoop final : public KernelLoop {
 public:
  explicit EpollLoop(os::Fd epoll) : set_(std::move(epoll)) {}
  ~EpollLoop() override { shut_down(); }

  std::string_view name() const override { return "epoll"; }

  std::unique_ptr<Acceptor> accept(int listener, AcceptHandler& handler) override {
    return std::make_unique<EpollAcceptor>(*this, set_, listener, handler);
  }

  std::unique_ptr<Watcher> watch(int fd, Readiness interest,
                                 std::function<void(Readiness)> on_ready) override {
    auto watcher = std::make_unique<EpollWatcher>(*this, set_, fd, std::move(on_ready));
    watcher->want(interest);
    return watcher;
  }

 private:
  KernelSocket* make_socket(os::Fd fd, SocketHandler& handler) override {
    return new EpollSocket(*this, set_, std::move(fd), handler);
  }
  void wait(Duration timeout) override { set_.wait(timeout); }
  void run_completions() override { set_.dispatch(); }

  EpollSet set_;
};

}  // namespace

Result<std::unique_ptr<Loop>> make_epoll_loop() {
  os::Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  if (!epoll) return system_error("cannot create an epoll instance", errno);
  auto loop = std::make_unique<EpollLoop>(std::move(epoll));
  if (const Result<> listening = loop->listen_for_posts(); !listening) return listening.error();
  return std::unique_ptr<Loop>(std::move(loop));
}

}  // namespace proxyd::io
