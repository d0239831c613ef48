#pragma once

#include <algorithm>
#include <memory>

#include "core/io/kernel_socket.h"
#include "core/io/loop.h"
#include "core/io/pipe.h"

namespace proxyd::io {

// What the epoll and io_uring loops share: the real clock, waking, and the sockets that have work to do.
class KernelLoop : public Loop {
 public:
  SocketPtr adopt(os::Fd socket, SocketHandler& handler) final;
  SocketPtr connect(const os::SocketAddress& address, SocketHandler& handler) final;

  // The last step of constructing a loop.
  Result<> listen_for_posts();

  void mark_ready(KernelSocket& socket) { ready_.push_back(socket); }
  void mark_flushed(KernelSocket& socket) { flushed_.push_back(socket); }
  // For a socket whose last bulk receive came back full. Such sockets are served round robin, after all
  // others.
  void mark_backlogged(KernelSocket& socket) { backlogged_.push_back(socket); }
  // How much a receive of more than kSmallSize may take now.
  size_t allow_receive(size_t wanted) const;
  void count_received(size_t bytes) { receive_budget_ -= std::min(receive_budget_, bytes); }
  // The loop's one pipe, which is empty and must be left empty. Null if it cannot be opened.
  Pipe* pipe();
  // Frees a closed socket when the turn ends, since its functions may be on the stack.
  void free_later(KernelSocket& socket) { closed_.push_back(socket); }

 protected:
  KernelLoop() : Loop(std::chrono::steady_clock::now()) {}
  ~KernelLoop() override { free_closed(); }

  virtual KernelSocket* make_socket(os::Fd fd, SocketHandler& handler) = 0;
  // A subclass's destructor calls this first.
  void shut_down();

 private:
  // Bulk input per turn is bounded, so a small request never waits long for the next turn. Sockets that are
  // not backlogged share kFreshBytesPerTurn. Once that is spent, each still gets kAssuredReceive, which
  // covers most messages.
  static constexpr size_t kFreshBytesPerTurn = 2 * kMiB;
  static constexpr size_t kAssuredReceive = 16 * kKiB;
  static constexpr size_t kBackloggedBytesPerTurn = 512 * kKiB;

  bool has_socket_work() const final { return !ready_.empty() || !backlogged_.empty() || !flushed_.empty(); }
  Instant read_clock() const final { return std::chrono::steady_clock::now(); }
  void serve_ready_sockets() final;
  void send_flushed() final;
  void wake() final;
  void serve_backlogged();
  void free_closed();

  List<KernelSocket, ReadyTag> ready_;
  List<KernelSocket, ReadyTag> backlogged_;
  List<KernelSocket, FlushedTag> flushed_;
  List<KernelSocket, ReadyTag> closed_;
  size_t receive_budget_ = kFreshBytesPerTurn;
  std::optional<Pipe> pipe_;
  os::Fd wake_fd_;
  std::unique_ptr<Watcher> wake_watcher_;
};

// Defined here, where both classes are complete.
template <class Function>
void KernelSocket::notify(const char* method, const Function& message) {
  if (!closed()) loop_.call({typeid(*handler_), method}, [&] { message(*handler_); });
}

// Whether an error of accept() concerns at most one connection, rather than the listener or the process.
bool is_transient_accept_error(int error);

// A Watcher's callback. It stays alive during a call, so it may destroy its own watcher.
class ReadinessCallback {
 public:
  explicit ReadinessCallback(std::function<void(Readiness)> function)
      : function_(std::make_shared<std::function<void(Readiness)>>(std::move(function))) {}

  // `events` are those of poll(), which epoll shares.
  void operator()(Loop& loop, uint32_t events) const;

 private:
  std::shared_ptr<std::function<void(Readiness)>> function_;
};

uint32_t poll_events_for(Readiness interest);

}  // namespace proxyd::io
