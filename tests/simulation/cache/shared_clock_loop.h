#pragma once

#include "simulation/loop.h"

namespace proxyd::sim::caching {

// One of several loops in a world, none of which may move the clock. A turn that would sleep returns at once
// with nothing done, and the next turn ends that sleep. Until then the loop's clock stands still, so that
// proxyd does not take the sleep for a pause.
class SharedClockLoop final : public Loop {
 public:
  using Loop::Loop;

  // How long the loop has no need of a turn.
  Duration time_to_sleep() const {
    if (!sleeps_until_ || is_woken_ || Loop::has_socket_work()) return {};
    return std::max(*sleeps_until_ - world_.now(), Duration());
  }

 private:
  bool has_socket_work() const override { return !sleeps_until_ && Loop::has_socket_work(); }
  Instant read_clock() const override { return clock_; }
  void wake() override { is_woken_ = true; }
  void wait(Duration timeout) override {
    if (!sleeps_until_ && !is_woken_ && timeout > Duration()) {
      sleeps_until_ = clock_ + timeout;
      return;
    }
    sleeps_until_.reset();
    is_woken_ = false;
    clock_ = world_.now();
  }

  Instant clock_ = world_.now();
  std::optional<Instant> sleeps_until_;
  bool is_woken_ = false;
};

}  // namespace proxyd::sim::caching
