#pragma once

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <memory>
#include <string>

#include "core/io/poll_loop.h"

namespace proxyd::test {

// Turns the loop until `condition` holds. False if it still does not after `limit`.
template <class Condition>
[[nodiscard]] bool run_until(io::Loop& loop, Condition condition, Duration limit = std::chrono::seconds(20)) {
  const Instant deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    loop.turn(std::chrono::milliseconds(5));
  }
  return true;
}

// Lets whatever is already due happen, before a test asserts that something did not.
inline void settle(io::Loop& loop) {
  for (int turn = 0; turn < 8; ++turn) loop.turn(Duration::zero());
}

// This asks the kernel, so that a defect in the loop fails its tests and cannot skip them. Wherever the call
// is allowed, it gives EFAULT for null parameters.
inline bool allows_io_uring() { return syscall(SYS_io_uring_setup, 1, nullptr) < 0 && errno == EFAULT; }

// A fixture that runs on each kind of loop: INSTANTIATE_TEST_SUITE_P(Loops, Suite, both_loops(), loop_name).
class OnEachLoop : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "io_uring" && !allows_io_uring()) GTEST_SKIP() << "this machine denies io_uring";
    Result<std::unique_ptr<io::Loop>> made = GetParam() == "epoll"  ? io::make_epoll_loop()
                                             : GetParam() == "poll" ? io::make_poll_loop(nullptr)
                                                                    : io::make_uring_loop(kMiB);
    ASSERT_TRUE(made) << made.error().message;
    loop = std::move(*made);
  }

  std::unique_ptr<io::Loop> loop;
};

inline auto both_loops() { return testing::Values("epoll", "io_uring"); }
// Adds the loop of the backend threads, which accepts no connections.
inline auto all_loops() { return testing::Values("epoll", "io_uring", "poll"); }
inline std::string loop_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace proxyd::test
