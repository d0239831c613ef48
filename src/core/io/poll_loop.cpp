#include "core/io/poll_loop.h"

#include <poll.h>

#include <cerrno>
#include <cstdlib>
#include <vector>

#include "core/base/check.h"
#include "core/io/kernel_loop.h"

namespace proxyd::io {
namespace {

// A descriptor in a PollSet. Unlinking it removes it, along with any events that are yet to be dispatched.
class PollTarget : public ListNode<PollTarget> {
 public:
  // What to wait for now. The descriptor is negative if there is nothing.
  virtual pollfd interest() const = 0;
  virtual void on_events(uint32_t events) = 0;

 protected:
  ~PollTarget() = default;

 private:
  friend class PollSet;

  uint32_t events_ = 0;
};

// Descriptors that are asked afresh, before each wait, what they are waiting for.
class PollSet {
 public:
  void add(PollTarget& target) { targets_.push_back(target); }

  void wait(Duration timeout) {
    polled_.clear();
    for (const PollTarget& target : targets_) polled_.push_back(target.interest());
    const auto timeout_ms = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
    PROXYD_CHECK(::poll(polled_.data(), polled_.size(), timeout_ms) >= 0 || errno == EINTR ||
                 errno == ENOMEM);
    auto result = polled_.begin();
    for (PollTarget& target : targets_) target.events_ = static_cast<uint16_t>(result++->revents);
  }

  void dispatch() {
    List<PollTarget, PollTarget> due;
    due.take_all(targets_);
    while (PollTarget* target = due.front()) {
      targets_.push_back(*target);
      if (target->events_ != 0) target->on_events(target->events_);
    }
  }

 private:
  List<PollTarget, PollTarget> targets_;
  std::vector<pollfd> polled_;
};

// poll() is level-triggered, so this socket asks only for events that would tell it something new.
class PollSocket final : public KernelSocket, PollTarget {
 public:
  PollSocket(KernelLoop& loop, PollSet& set, BufferSource* buffers, os::Fd fd, SocketHandler& handler)
      : KernelSocket(loop, std::move(fd), handler), buffers_(buffers) {
    set.add(*this);
  }

  os::Fd detach() override {
    dismiss_handler();
    PollTarget::unlink();
    return std::move(fd_);
  }

 private:
  static constexpr uint32_t kBroken = POLLHUP | POLLERR | POLLNVAL;
  // Events that can be pending even after a short read. A read stops short at urgent data, hence POLLPRI.
  static constexpr uint32_t kPendingAfterShortRead = POLLRDHUP | POLLPRI | kBroken;

  pollfd interest() const override {
    uint32_t events = awaits_room() ? POLLOUT : 0;
    if (!readable_) events |= POLLIN;
    events |= (POLLRDHUP | POLLPRI) & ~seen_;
    // The events of a broken connection cannot be masked.
    const bool has_news = awaits_room() || !readable_ || (seen_ & kBroken) == 0;
    return {.fd = has_news ? fd_.get() : -1, .events = static_cast<int16_t>(events)};
  }

  void on_events(uint32_t events) override {
    seen_ |= events;
    if ((events & kPendingAfterShortRead) != 0) read_until_eagain_ = true;
    if ((events & (POLLIN | kPendingAfterShortRead)) != 0) readable_ = true;
    note_events(events);
    serve();
  }

  void await_room() override {}

  Slice receive_buffer(size_t most) override {
    return buffers_ != nullptr ? buffers_->buffer_for(fd_.get(), most) : Slice::with_room(most);
  }

  void close() override {
    detach().reset();
    loop_.free_later(*this);
  }

  BufferSource* buffers_;
  uint32_t seen_ = 0;  // all the events so far
};

class PollWatcher final : public Watcher, PollTarget {
 public:
  PollWatcher(Loop& loop, PollSet& set, int fd, std::function<void(Readiness)> on_ready)
      : loop_(loop), fd_(fd), on_ready_(std::move(on_ready)) {
    set.add(*this);
  }

  void want(Readiness interest) override { wanted_ = poll_events_for(interest); }

 private:
  pollfd interest() const override {
    return {.fd = wanted_ != 0 ? fd_ : -1, .events = static_cast<int16_t>(wanted_)};
  }

  void on_events(uint32_t events) override {
    events &= wanted_ | POLLERR | POLLHUP | POLLNVAL;
    if (wanted_ != 0 && events != 0) on_ready_(loop_, events);
  }

  Loop& loop_;
  int fd_;
  uint32_t wanted_ = 0;
  ReadinessCallback on_ready_;
};

class PollLoop final : public KernelLoop {
 public:
  explicit PollLoop(BufferSource* buffers) : buffers_(buffers) {}
  ~PollLoop() override { shut_down(); }

  std::string_view name() const override { return "poll"; }

  std::unique_ptr<Acceptor> accept(int /*listener*/, AcceptHandler& /*handler*/) override { std::abort(); }

  std::unique_ptr<Watcher> watch(int fd, Readiness interest,
                                 std::function<void(Readiness)> on_ready) override {
    auto watcher = std::make_unique<PollWatcher>(*this, set_, fd, std::move(on_ready));
    watcher->want(interest);
    return watcher;
  }

 private:
  KernelSocket* make_socket(os::Fd fd, SocketHandler& handler) override {
    return new PollSocket(*this, set_, buffers_, std::move(fd), handler);
  }
  void wait(Duration timeout) override { set_.wait(timeout); }
  void run_completions() override { set_.dispatch(); }

  BufferSource* buffers_;
  PollSet set_;
};

}  // namespace

Result<std::unique_ptr<Loop>> make_poll_loop(BufferSource* buffers) {
  auto loop = std::make_unique<PollLoop>(buffers);
  if (const Result<> listening = loop->listen_for_posts(); !listening) return listening.error();
  return std::unique_ptr<Loop>(std::move(loop));
}

}  // namespace proxyd::io
