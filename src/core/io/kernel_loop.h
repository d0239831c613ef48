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

  // The last step of making a loop.
  Result<> listen_for_posts();

  void mark_ready(KernelSocket& socket) { ready_.push_back(socket); }
  void mark_flushed(KernelSocket& socket) { flushed_.push_back(socket); }
  // For a socket with more input than its last bulk receive took. Such sockets take turns, after all others.
  void mark_backlogged(KernelSocket& socket) { backlogged_.push_back(socket); }
  // How much a receive of more than kSmallSize may take now.
  size_t allow_receive(size_t wanted) const;
  void count_received(size_t bytes) { receive_budget_ -= std::min(receive_budget_, bytes); }
  // Empty, and to be left so. Null while none can be had.
  Pipe* pipe();
  // Frees a closed socket when the turn ends, since its functions may be on the stack.
  void bury(KernelSocket& socket) { buried_.push_back(socket); }

 protected:
  KernelLoop() : Loop(std::chrono::steady_clock::now()) {}
  ~KernelLoop() override { free_buried(); }

  virtual KernelSocket* make_socket(os::Fd fd, SocketHandler& handler) = 0;
  // The first step of a back end's destructor.
  void shut_down();

 private:
  // A turn's bulk input is bounded, so that a small request never waits long for the next turn. Sockets that
  // are not backlogged share the first amount. Once it is spent they still get the second each, which is all
  // of most messages.
  static constexpr size_t kFreshBytesPerTurn = 2 * kMiB;
  static constexpr size_t kAssuredReceive = 16 * kKiB;
  static constexpr size_t kBackloggedBytesPerTurn = 512 * kKiB;

  bool has_socket_work() const final { return !ready_.empty() || !backlogged_.empty() || !flushed_.empty(); }
  Instant read_clock() const final { return std::chrono::steady_clock::now(); }
  void serve_ready_sockets() final;
  void send_flushed() final;
  void wake() final;
  void serve_backlogged();
  void free_buried();

  List<KernelSocket, ReadyTag> ready_;
  List<KernelSocket, ReadyTag> backlogged_;
  List<KernelSocket, FlushedTag> flushed_;
  List<KernelSocket, ReadyTag> buried_;
  size_t receive_budget_ = kFreshBytesPerTurn;
  std::optional<Pipe> pipe_;
  os::Fd doorbell_;
  std::unique_ptr<Watcher> doorbell_watcher_;
};

// Here, where both classes are complete.
template <class Function>
void KernelSocket::tell(const char* method, const Function& message) {
  if (!closed()) loop_.call({typeid(*handler_), method}, [&] { message(*handler_); });
}

// The errors of accept() that concern one connection, or none, rather than the listener or the process.
bool is_passing_accept_error(int error);

// A Watcher's callback, which survives destroying its own watcher.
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
