#include "process/child/loop_health.h"

#include <algorithm>
#include <thread>

#include "support/loops.h"

namespace proxyd::child {
namespace {

using namespace std::chrono_literals;

struct SlowWork {
  void run() const { std::this_thread::sleep_for(delay); }
  Duration delay = 2ms;
};

TEST(LoopHealth, CountsEverySlowCallbackButThrottlesItsWarnings) {
  const std::unique_ptr<io::Loop> loop = std::move(*io::make_epoll_loop());
  LoopHealth health(*loop);
  SlowWork slow;
  io::Deferred work(Callback::to<&SlowWork::run>(&slow));
  const auto log_of_turns = [&](int turns) {
    testing::internal::CaptureStderr();
    for (int turn = 0; turn < turns; ++turn) {
      loop->defer(work);
      loop->turn(0ms);
    }
    return testing::internal::GetCapturedStderr();
  };

  health.set_threshold(1ms);
  const std::string log = log_of_turns(30);
  EXPECT_NE(log.find("child::SlowWork::run held the event loop for "), std::string::npos) << log;
  EXPECT_NE(log.find("(log.slow_callback is 1ms)"), std::string::npos) << log;
  EXPECT_LT(std::ranges::count(log, '\n'), 30);
  EXPECT_EQ(health.stats().slow_callbacks, 30U);
  EXPECT_GE(health.stats().lag, 2ms);
  EXPECT_GT(health.stats().utilisation_percent, 0U);

  health.set_threshold(kForever);
  EXPECT_EQ(log_of_turns(1), "");
  EXPECT_EQ(health.stats().slow_callbacks, 30U);
}

}  // namespace
}  // namespace proxyd::child
