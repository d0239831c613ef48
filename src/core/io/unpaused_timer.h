#pragma once

#include "core/io/loop.h"

namespace proxyd::io {

// A timer that follows Loop::unpaused_now(). Use it to wait for something that a pause of the machine also
// stops.
class UnpausedTimer : Pinned {
 public:
  UnpausedTimer(Loop& loop, Callback callback) : loop_(loop), callback_(callback) {}

  void arm(Duration delay) {
    deadline_ = loop_.unpaused_now() + delay;
    loop_.arm(timer_, delay);
  }
  void cancel() { timer_.cancel(); }
  bool armed() const { return timer_.armed(); }

 private:
  void check_deadline() {
    const Duration left = deadline_ - loop_.unpaused_now();
    left > Duration::zero() ? loop_.arm(timer_, left) : Callback(callback_)();
  }

  Loop& loop_;
  Callback callback_;
  Instant deadline_;
  Timer timer_{Callback::to<&UnpausedTimer::check_deadline>(this)};
};

}  // namespace proxyd::io
