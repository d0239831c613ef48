#pragma once

#include "core/io/loop.h"

namespace proxyd::test {

// A loop with no sockets, whose waits take no real time: they move its clock.
class FakeClockLoop final : public io::Loop {
 public:
  FakeClockLoop() : Loop(kStart) {}

  void advance(Duration time) {
    const Instant end = clock_ + time;
    do {
      turn(end - clock_);
    } while (clock_ < end);
  }

  // Time passes between two turns.
  void pause(Duration time) {
    clock_ += time;
    turn({});
  }

  std::string_view name() const override { return "fake"; }
  io::SocketPtr adopt(os::Fd /*socket*/, io::SocketHandler& /*handler*/) override { return nullptr; }
  io::SocketPtr connect(const os::SocketAddress& /*address*/, io::SocketHandler& /*handler*/) override {
    return nullptr;
  }
  std::unique_ptr<io::Acceptor> accept(int /*listener*/, io::AcceptHandler& /*handler*/) override {
    return nullptr;
  }
  std::unique_ptr<io::Watcher> watch(int /*fd*/, io::Readiness /*interest*/,
                                     std::function<void(io::Readiness)> /*on_ready*/) override {
    return nullptr;
  }

 private:
  static constexpr Instant kStart{std::chrono::hours(1)};

  bool has_socket_work() const override { return false; }
  void wait(Duration timeout) override { clock_ += timeout; }
  Instant read_clock() const override { return clock_; }
  void run_completions() override { run_posted(); }
  void serve_ready_sockets() override {}
  void send_flushed() override {}
  void wake() override {}

  Instant clock_ = kStart;
};

}  // namespace proxyd::test
