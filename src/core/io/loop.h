#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "core/base/callback.h"
#include "core/base/intrusive_list.h"
#include "core/base/result.h"
#include "core/base/timer_wheel.h"
#include "core/base/units.h"
#include "core/io/callback_name.h"
#include "core/io/load_meter.h"
#include "core/io/pause_detector.h"
#include "core/io/socket.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"

namespace proxyd::io {

// Work to run later in this turn, or in the next turn if it was deferred by deferred work. Destruction
// cancels.
class Deferred : public ListNode<> {
 public:
  explicit Deferred(Callback callback) : callback_(callback) {}

  bool pending() const { return linked(); }
  void cancel() { unlink(); }
  const Callback& callback() const { return callback_; }

 private:
  Callback callback_;
};

// An object that may need to be destroyed while its own methods are on the stack. See Loop::dispose.
class Disposable : public ListNode<Disposable> {
 public:
  virtual ~Disposable() = default;
};

// Receives the connections and errors of an Acceptor.
class AcceptHandler {
 public:
  // The socket is non-blocking and close-on-exec.
  virtual void on_accepted(os::Fd socket) = 0;
  // For errors such as EMFILE. The acceptor has paused itself, since retrying at once would spin.
  virtual void on_accept_failed(int error) = 0;

 protected:
  ~AcceptHandler() = default;
};

// Takes connections from a listening socket that other processes may share. It starts paused.
class Acceptor : Pinned {
 public:
  // Closes any connection that the kernel has accepted but not yet delivered. To lose none, call pause() and
  // wait for quiet() first.
  virtual ~Acceptor() = default;
  virtual void resume() = 0;
  // Connections that the kernel has already accepted still arrive.
  virtual void pause() = 0;
  // Whether the acceptor is paused, and no more connections will arrive.
  virtual bool quiet() const = 0;
};

struct Readiness {
  bool readable = false;  // also on an error or a hang-up
  bool writable = false;
  bool operator==(const Readiness&) const = default;
};

// Reports level-triggered readiness of a descriptor that other code reads and writes. Destroy the watcher
// before closing the descriptor. Its own callback may destroy it.
class Watcher : Pinned {
 public:
  virtual ~Watcher() = default;
  virtual void want(Readiness interest) = 0;
};

// Is told about callbacks that block the loop. See Loop::report_slow_callbacks.
class SlowCallbackListener {
 public:
  // Called just after the callback returned. `took` includes deleting the objects that the callback disposed
  // of, and the system call that fetched its event.
  virtual void on_slow_callback(const CallbackName& name, Duration took) = 0;

 protected:
  ~SlowCallbackListener() = default;
};

// One thread's event loop, with its timers and clock. No callback runs inside the call that requested it. A
// loop stays on the thread that created it, and every object that it created must be destroyed before it.
class Loop : Pinned {
 public:
  virtual ~Loop();

  // "io_uring" or "epoll"
  virtual std::string_view name() const = 0;

  // The clock is read once per turn.
  Instant now() const { return now_; }
  // Like now(), but stands still while the process is paused. Use it to measure how long a peer has been
  // slow.
  Instant unpaused_now() const { return now_ - pauses_.total(); }
  const PauseDetector& pauses() const { return pauses_; }
  // Follows a step of the system's clock within a second.
  WallTime wall_time() const { return WallTime(now_.time_since_epoch() + wall_offset_); }

  void arm_at(Timer& timer, Instant deadline) { timers_.arm(timer, deadline); }
  void arm(Timer& timer, Duration delay) { arm_at(timer, now_ + delay); }
  void defer(Deferred& work) {
    if (!work.pending()) deferred_.push_back(work);
  }
  // Takes ownership, and deletes the object as soon as the current callback has returned.
  void dispose(Disposable* object) { disposed_.push_back(*object); }
  // The only method that other threads may call. Callers must bound how much work they have pending.
  void post(std::function<void()> work);

  // Takes a connected, non-blocking socket.
  virtual SocketPtr adopt(os::Fd socket, SocketHandler& handler) = 0;
  // Every outcome, even a lack of descriptors, is reported by on_connected(). Sets TCP_NODELAY.
  virtual SocketPtr connect(const os::SocketAddress& address, SocketHandler& handler) = 0;
  // Borrows the non-blocking `listener`.
  virtual std::unique_ptr<Acceptor> accept(int listener, AcceptHandler& handler) = 0;
  virtual std::unique_ptr<Watcher> watch(int fd, Readiness interest,
                                         std::function<void(Readiness)> on_ready) = 0;

  // Runs turns until stop() is called. It may then be called again.
  void run();
  void stop();
  // Waits for at most `patience`, then runs completions, timers and deferred work, and sends what was
  // flushed.
  void turn(Duration timeout);
  // A turn that makes no system call to look for events, and runs `work` in place of completions and timers.
  void turn_with(Callback work);

  // Enables pause detection: a timer that falls due while the process is paused waits until the pending input
  // has been read.
  void allow_for_pauses() { pauses_.enable(now_); }

  // Tells `listener` of each callback that takes `threshold` or longer. With a null listener, callbacks are
  // not timed.
  void report_slow_callbacks(Duration threshold, SlowCallbackListener* listener);
  // Covers the turns that have ended.
  const LoadMeter& load() const { return load_; }

  // `most` is called just before each receive of more than kSmallSize, and can reduce the receive to as
  // little as kSmallSize. This is needed because memory can run short between a receive() and the arrival of
  // its bytes. An empty function means no limit.
  void limit_receives(std::function<size_t()> most) { receive_limit_ = std::move(most); }

  // Sockets, acceptors and pools run every callback through here. Each callback is timed from the end of the
  // previous one, which needs one clock reading rather than two.
  template <class Function>
  void call(const CallbackName& name, const Function& callback) {
    call(callback);
    if (slow_listener_ != nullptr) time_callback(name);
  }
  // Runs a callback without timing it: outside a turn, or as part of another callback.
  template <class Function>
  void call(const Function& callback) {
    callback();
    if (!disposed_.empty()) delete_disposed();
  }

 protected:
  explicit Loop(Instant now);

  // The steps of a turn, in order. Timers run after run_completions(), and deferred work before
  // send_flushed().
  virtual bool has_socket_work() const = 0;
  // Whether the next wait() would submit work to the kernel, and so not sleep.
  virtual bool has_kernel_work() const { return false; }
  virtual void wait(Duration timeout) = 0;
  virtual Instant read_clock() const = 0;
  virtual void run_completions() = 0;
  virtual void serve_ready_sockets() = 0;
  virtual void send_flushed() = 0;
  // Submits the operations that would otherwise wait for the next wait().
  virtual void submit() {}

  // May be called on any thread, and must lead to run_posted() on the loop's thread.
  virtual void wake() = 0;
  void run_posted();
  // Posted and disposed objects may own sockets, so a subclass calls this at the start of its destructor.
  void drop_unfinished_work();
  // Keeps time spent in the loop's own work from being charged to the next callback.
  void restart_callback_clock();
  size_t limit_receive(size_t wanted) const;

 private:
  void step(Duration timeout);
  void await_events(Duration timeout);
  Duration time_to_wait(Duration timeout, Instant from);
  void end_turn(Instant end);
  void time_callback(const CallbackName& name);
  void run_callback(Callback callback);
  void update_clock();
  void measure_wall_offset();
  void run_timers();
  void run_deferred();
  void delete_disposed();
  std::vector<std::function<void()>> take_posted();

  Instant now_;
  Duration wall_offset_{};
  Instant wall_offset_expiry_;
  std::optional<Instant> turn_start_;  // set until that turn is added to load_
  Instant callback_start_;
  Duration slow_threshold_ = kForever;
  SlowCallbackListener* slow_listener_ = nullptr;
  LoadMeter load_;
  PauseDetector pauses_;
  std::function<size_t()> receive_limit_;
  bool stopping_ = false;
  List<Deferred> deferred_;
  List<Disposable, Disposable> disposed_;
  TimerWheel timers_;
  std::mutex posted_mutex_;
  std::vector<std::function<void()>> posted_;
};

Result<std::unique_ptr<Loop>> make_epoll_loop();
// Fails, with the reason, if io_uring is denied or the kernel is older than Linux 6.1. The ring is the
// largest that fits in `lockable_bytes`, or the smallest if none fits.
Result<std::unique_ptr<Loop>> make_uring_loop(uint64_t lockable_bytes);

}  // namespace proxyd::io
