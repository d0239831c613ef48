#pragma once

#include "core/io/loop.h"
#include "process/master/clock.h"

namespace proxyd::master {

// A timer that is measured by a Stopwatch, so that a pause of the whole machine does not make it expire.
class Countdown : Pinned {
 public:
  // Defers `on_end` when the time is up.
  Countdown(io::Loop& loop, io::Deferred& on_end) : loop_(loop), on_end_(on_end) {}

  void start(Duration time) {
    time_ = time;
    stopwatch_ = {};
    step();
  }
  bool running() const { return timer_.armed(); }

 private:
  void step() {
    const Duration left = time_ - stopwatch_.elapsed();
    if (left > Duration())
      return loop_.arm_at(timer_, fresh_now() + std::min(left, Stopwatch::kReadingInterval));
    timer_.cancel();
    loop_.defer(on_end_);
  }

  io::Loop& loop_;
  io::Deferred& on_end_;
  Duration time_{};
  Stopwatch stopwatch_;
  Timer timer_{Callback::to<&Countdown::step>(this)};
};

}  // namespace proxyd::master
