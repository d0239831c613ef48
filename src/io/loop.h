#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "base/callback.h"
#include "base/intrusive_list.h"
#include "base/result.h"
#include "base/timer_wheel.h"
#include "base/units.h"
#include "io/socket.h"
#include "os/fd.h"
#include "os/socket_address.h"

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

// One thread's events, timers and clock. No callback runs inside the call that asked for it.
// All that a loop made must be destroyed before it.
class Loop : Pinned {
 public:
  virtual ~Loop();

  // "io_uring" or "epoll"
  virtual std::string_view name() const = 0;

  // Read once a turn.
  Instant now() const { return now_; }
  WallTime wall_time() const;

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

 protected:
  Loop();

 private:
  Instant now_;
  TimerWheel timers_;
  List<Deferred> deferred_;
  List<Disposable, Disposable> disposed_;
};

Result<std::unique_ptr<Loop>> make_epoll_loop();
// Fails, with the reason, where io_uring is denied or older than Linux 6.1's.
Result<std::unique_ptr<Loop>> make_uring_loop();

}  // namespace proxyd::io
