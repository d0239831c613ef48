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

// Work for later in this turn or, when deferred work defers it, for the next. Destruction cancels.
class Deferred : public ListNode<> {
 public:
  explicit Deferred(Callback callback) : callback_(callback) {}

  bool pending() const { return linked(); }
  void cancel() { unlink(); }
  const Callback& callback() const { return callback_; }

 private:
  Callback callback_;
};

// An object that may be finished with while its own functions are on the stack. See Loop::dispose.
class Disposable : public ListNode<Disposable> {
 public:
  virtual ~Disposable() = default;
};

class AcceptHandler {
 public:
  // Non-blocking and close-on-exec.
  virtual void on_accepted(os::Fd socket) = 0;
  // Such as EMFILE. The acceptor has paused itself, since trying again at once would spin.
  virtual void on_accept_failed(int error) = 0;

 protected:
  ~AcceptHandler() = default;
};

// Takes connections from a listening socket that other processes may share. It starts paused.
class Acceptor : Pinned {
 public:
  // A connection that the kernel has accepted but not yet handed over is closed: to lose none, pause() first,
  // and destroy once quiet().
  virtual ~Acceptor() = default;
  virtual void resume() = 0;
  // Connections that the kernel has already accepted still arrive.
  virtual void pause() = 0;
  // Paused, with nothing more to arrive.
  virtual bool quiet() const = 0;
};

struct Readiness {
  bool readable = false;  // also on an error or a hang-up
  bool writable = false;
  bool operator==(const Readiness&) const = default;
};

// Level-triggered readiness of a descriptor that someone else reads and writes. Destroy it before closing
// that; its own callback may do so.
class Watcher : Pinned {
 public:
  virtual ~Watcher() = default;
  virtual void want(Readiness interest) = 0;
};

class SlowCallbackListener {
 public:
  // Just after the callback returned. `took` includes deleting what it disposed of, and the system call that
  // fetched its event.
  virtual void on_slow_callback(const CallbackName& name, Duration took) = 0;

 protected:
  ~SlowCallbackListener() = default;
};

// One thread's events, timers and clock. No callback runs inside the call that asked for it.
// It stays on the thread that made it. All that a loop made must be destroyed before it.
class Loop : Pinned {
 public:
  virtual ~Loop();

  // "io_uring" or "epoll"
  virtual std::string_view name() const = 0;

  // Read once a turn.
  Instant now() const { return now_; }
  // Like now(), but it stands still while the process is paused. It measures how long a peer has been slow.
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
  // The one function that other threads may call. Callers bound how much they have waiting.
  void post(std::function<void()> work);

  // Takes a connected, non-blocking socket.
  virtual SocketPtr adopt(os::Fd socket, SocketHandler& handler) = 0;
  // Every outcome, even a lack of descriptors, comes by on_connected(). Sets TCP_NODELAY.
  virtual SocketPtr connect(const os::SocketAddress& address, SocketHandler& handler) = 0;
  // Borrows the non-blocking `listener`.
  virtual std::unique_ptr<Acceptor> accept(int listener, AcceptHandler& handler) = 0;
  virtual std::unique_ptr<Watcher> watch(int fd, Readiness interest,
                                         std::function<void(Readiness)> on_ready) = 0;

  // Turns until stop(), and may then be run again.
  void run();
  void stop();
  // Waits for at most `patience`, then runs completions, timers and deferred work, and sends what was
  // flushed.
  void turn(Duration patience);

  // From here on, timers that fall due while the process is paused wait until its input has been read.
  void allow_for_pauses() { pauses_.enable(now_); }

  // Tells `listener` of each callback that takes `threshold` or longer. With none, callbacks are not timed.
  void report_slow_callbacks(Duration threshold, SlowCallbackListener* listener);
  // Covers the turns that have ended.
  const LoadMeter& load() const { return load_; }

  // `most` is asked just before each receive of more than kSmallSize, and may cut it down as far as that.
  // Memory can run short between a receive() and the arrival of its bytes. Empty is no limit.
  void limit_receives(std::function<size_t()> most) { receive_limit_ = std::move(most); }

  // For the loop's own parts: every callback goes through here. Each is timed from the end of the one before,
  // which takes one reading of the clock rather than two.
  template <class Function>
  void call(const CallbackName& name, const Function& callback) {
    call(callback);
    if (slow_listener_ != nullptr) time_callback(name);
  }
  // Untimed: for work outside a turn, or that counts towards the callback that it is part of.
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
  // Whether the next wait() would hand the kernel work, and so not sleep.
  virtual bool has_kernel_work() const { return false; }
  virtual void wait(Duration patience) = 0;
  virtual Instant read_clock() const = 0;
  virtual void run_completions() = 0;
  virtual void serve_ready_sockets() = 0;
  virtual void send_flushed() = 0;
  // Hands the kernel what would otherwise go with the next wait().
  virtual void submit() {}

  // Called on any thread. It must lead to run_posted() on the loop's.
  virtual void wake() = 0;
  void run_posted();
  // Posted and disposed objects may own sockets, so a back end calls this before it takes itself apart.
  void drop_unfinished_work();
  // Keeps a stretch of the loop's own work from being blamed on the next callback.
  void restart_callback_clock();
  size_t limit_receive(size_t wanted) const;

 private:
  void step(Duration patience);
  void await_events(Duration patience);
  Duration time_to_wait(Duration patience, Instant from);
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
  std::optional<Instant> turn_start_;  // until that turn is in load_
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
// Fails, with the reason, where io_uring is denied or older than Linux 6.1's. The ring is the largest that
// fits in `lockable_bytes`, or else the smallest.
Result<std::unique_ptr<Loop>> make_uring_loop(uint64_t lockable_bytes);

}  // namespace proxyd::io
