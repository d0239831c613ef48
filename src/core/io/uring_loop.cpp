#include <poll.h>

#include <cerrno>

#include "core/io/kernel_loop.h"
#include "core/io/ring.h"

namespace proxyd::io {
namespace {

// A socket whose small transfers go through the ring, in batches. After closing, its last completion frees
// it.
class UringSocket final : public KernelSocket, RingTarget {
 public:
  UringSocket(KernelLoop& loop, Ring& ring, os::Fd fd, SocketHandler& handler)
      : KernelSocket(loop, std::move(fd), handler), ring_(ring) {}

  os::Fd detach() override {
    if (started_ != 0) return {};
    dismiss_handler();
    return std::move(fd_);
  }

 private:
  static constexpr unsigned bit(Operation operation) { return 1U << static_cast<unsigned>(operation); }
  bool started(Operation operation) const { return (started_ & bit(operation)) != 0; }
  // Returns false if the operation is already in flight.
  bool start(Operation operation) {
    return (std::exchange(started_, started_ | bit(operation)) & bit(operation)) == 0;
  }

  void await_input() override {
    if (start(Operation::receive)) ring_.receive(*this, fd_.get());
  }

  void await_room() override {
    // After the peer's FIN, a single poll would always end at once.
    const Ring::Repeat repeat = peer_left() ? Ring::Repeat::on_every_edge : Ring::Repeat::once;
    if (start(Operation::poll_room)) ring_.poll(*this, Operation::poll_room, fd_.get(), POLLOUT, repeat);
  }

  void await_hangup() override {
    if (fd_ && start(Operation::poll_hangup)) {
      ring_.poll(*this, Operation::poll_hangup, fd_.get(), POLLRDHUP, Ring::Repeat::on_every_edge);
    }
  }

  void send_small_output() override {
    start(Operation::send);
    sending_ = true;
    offered_ = static_cast<uint32_t>(ring_.send(*this, fd_.get(), output_));
  }

  void on_completion(Completion& completion) override {
    if (completion.last) started_ &= ~bit(completion.operation);
    if (closed()) {
      if (started_ == 0) loop_.free_later(*this);
    } else if (completion.operation == Operation::receive) {
      on_receive_completed(completion);
    } else if (completion.operation == Operation::send) {
      sending_ = false;
      finish_send(completion.result, offered_);
      after_send();
    } else {
      on_polled(completion);
    }
  }

  void on_receive_completed(Completion& completion) {
    const bool lacked_buffer = completion.result == -ENOBUFS;
    readable_ = completion.input_remains || lacked_buffer;
    if (lacked_buffer) return mark_ready();
    finish_receive(completion.result, std::move(completion.bytes));
  }

  void on_polled(const Completion& completion) {
    const bool failed = completion.result < 0 && completion.result != -ECANCELED;
    note_events(failed ? POLLERR : std::max(completion.result, 0));
    if (awaits_room()) await_room();
    if (completion.operation == Operation::poll_hangup && !failed) await_hangup();
    // Serve later in the turn, since a delivery here could be this turn's third.
    mark_ready();
  }

  void close() override {
    dismiss_handler();
    for (const Operation operation : {Operation::receive, Operation::poll_room, Operation::poll_hangup}) {
      if (started(operation)) ring_.cancel(*this, operation);
    }
    if (fd_) ring_.close(fd_.release());
    if (started_ == 0) loop_.free_later(*this);
  }

  Ring& ring_;
  unsigned started_ = 0;  // a bit for each operation whose last completion is still to come
  uint32_t offered_ = 0;
};

static_assert(sizeof(UringSocket) <= 128);

// An operation whose owner may be destroyed before it ends. It frees itself with its last completion.
class DetachableOperation final : public RingTarget, public Pooled {
 public:
  explicit DetachableOperation(RingTarget& owner) : owner_(&owner) {}

  void abandon(Ring& ring, Operation operation) {
    owner_ = nullptr;
    ring.cancel(*this, operation);
  }

  void on_completion(Completion& completion) override {
    RingTarget* owner = owner_;
    if (completion.last) delete this;
    if (owner != nullptr) return owner->on_completion(completion);
    if (completion.operation == Operation::accept && completion.result >= 0) ::close(completion.result);
  }

 private:
  RingTarget* owner_;
};

// Accepts connections with one multishot operation.
class UringAcceptor final : public Acceptor, RingTarget {
 public:
  UringAcceptor(Loop& loop, Ring& ring, int listener, AcceptHandler& handler)
      : loop_(loop), ring_(ring), listener_(listener), handler_(handler) {}

  ~UringAcceptor() override {
    if (operation_ == nullptr) return;
    operation_->abandon(ring_, Operation::accept);
    ring_.submit();  // the listener may be closed next
  }

  void resume() override {
    active_ = true;
    if (operation_ != nullptr) return;
    operation_ = new DetachableOperation(*this);
    ring_.accept(*operation_, listener_);
  }

  void pause() override {
    if (std::exchange(active_, false) && operation_ != nullptr) ring_.cancel(*operation_, Operation::accept);
  }

  bool quiet() const override { return !active_ && operation_ == nullptr; }

 private:
  void on_completion(Completion& completion) override {
    if (completion.last) operation_ = nullptr;
    const int error = -completion.result;
    if (active_ && error > 0 && error != ECANCELED && !is_transient_accept_error(error)) {
      pause();
      return loop_.call({typeid(handler_), "on_accept_failed"}, [&] { handler_.on_accept_failed(error); });
    }
    if (active_) resume();
    if (completion.result >= 0)
      loop_.call({typeid(handler_), "on_accepted"}, [&] { handler_.on_accepted(os::Fd(completion.result)); });
  }

  Loop& loop_;
  Ring& ring_;
  int listener_;
  AcceptHandler& handler_;
  DetachableOperation* operation_ = nullptr;
  bool active_ = false;
};

// Emulates level triggering by starting a new poll after each report.
class UringWatcher final : public Watcher, RingTarget {
 public:
  UringWatcher(Loop& loop, Ring& ring, int fd, std::function<void(Readiness)> on_ready)
      : loop_(loop), ring_(ring), fd_(fd), on_ready_(std::move(on_ready)) {}
  ~UringWatcher() override { want({}); }

  void want(Readiness interest) override {
    const uint32_t events = poll_events_for(interest);
    if (std::exchange(events_, events) == events) return;
    if (operation_ != nullptr) std::exchange(operation_, nullptr)->abandon(ring_, Operation::poll);
    if (events != 0) {
      loop_.defer(next_poll_);
    } else {
      next_poll_.cancel();
    }
  }

 private:
  // Deferred, so that the kernel polls only after the callback has done its reading or writing.
  void poll() {
    operation_ = new DetachableOperation(*this);
    ring_.poll(*operation_, Operation::poll, fd_, events_, Ring::Repeat::once);
  }

  void on_completion(Completion& completion) override {
    operation_ = nullptr;
    loop_.defer(next_poll_);
    on_ready_(loop_, completion.result < 0 ? POLLERR : completion.result & (events_ | kAlwaysReported));
  }

  static constexpr uint32_t kAlwaysReported = POLLERR | POLLHUP | POLLRDHUP | POLLNVAL;

  Loop& loop_;
  Ring& ring_;
  int fd_;
  uint32_t events_ = 0;
  DetachableOperation* operation_ = nullptr;
  ReadinessCallback on_ready_;
  Deferred next_poll_{Callback::to<&UringWatcher::poll>(this)};
};

class UringLoop final : public KernelLoop {
 public:
  explicit UringLoop(std::unique_ptr<Ring> ring) : ring_(std::move(ring)) {}
  ~UringLoop() override { shut_down(); }

  std::string_view name() const override { return "io_uring"; }

  std::unique_ptr<Acceptor> accept(int listener, AcceptHandler& handler) override {
    return std::make_unique<UringAcceptor>(*this, *ring_, listener, handler);
  }

  std::unique_ptr<Watcher> watch(int fd, Readiness interest,
                                 std::function<void(Readiness)> on_ready) override {
    auto watcher = std::make_unique<UringWatcher>(*this, *ring_, fd, std::move(on_ready));
    watcher->want(interest);
    return watcher;
  }

 private:
  KernelSocket* make_socket(os::Fd fd, SocketHandler& handler) override {
    return new UringSocket(*this, *ring_, std::move(fd), handler);
  }
  bool has_kernel_work() const override { return ring_->has_work(); }
  void wait(Duration timeout) override { ring_->wait(timeout); }
  void run_completions() override { ring_->dispatch(); }
  void submit() override { ring_->submit(); }

  std::unique_ptr<Ring> ring_;
};

}  // namespace

Result<std::unique_ptr<Loop>> make_uring_loop(uint64_t lockable_bytes) {
  Result<std::unique_ptr<Ring>> ring = Ring::create(lockable_bytes);
  if (!ring) return ring.error();
  auto loop = std::make_unique<UringLoop>(std::move(*ring));
  if (const Result<> listening = loop->listen_for_posts(); !listening) return listening.error();
  return std::unique_ptr<Loop>(std::move(loop));
}

}  // namespace proxyd::io
