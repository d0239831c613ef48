#include <gtest/gtest.h>

#include "support/fake_clock_loop.h"

namespace proxyd::test {
namespace {

using namespace std::chrono_literals;

class Pauses : public testing::Test {
 protected:
  Pauses() {
    loop.allow_for_pauses();
    loop.advance(1s);
  }
  void ring() { ++rings; }

  FakeClockLoop loop;
  int rings = 0;
  Timer timer{Callback::to<&Pauses::ring>(this)};
};

TEST_F(Pauses, ADeadlineMissedInAPauseWaitsHalfASecondAndThePauseIsNotCounted) {
  const Instant before = loop.unpaused_now();
  loop.arm(timer, 10s);
  loop.pause(12s);
  loop.advance(499ms);
  EXPECT_EQ(rings, 0);
  EXPECT_EQ(loop.unpaused_now() - before, 499ms);
  loop.advance(2ms);
  EXPECT_EQ(rings, 1);
}

TEST_F(Pauses, APauseDuringAGracePeriodGetsItsOwnGrace) {
  loop.arm(timer, 10s);
  loop.pause(2s);
  loop.advance(100ms);
  loop.pause(12s);
  EXPECT_EQ(rings, 0);
  loop.advance(501ms);
  EXPECT_EQ(rings, 1);
}

TEST_F(Pauses, ALongWaitIsNotAPause) {
  loop.arm(timer, 10s);
  loop.advance(10s);
  EXPECT_EQ(rings, 1);
  EXPECT_EQ(loop.unpaused_now(), loop.now());
}

TEST_F(Pauses, TimersStillRunWhenEveryTurnIsSlow) {
  loop.arm(timer, 1ms);
  for (int turn = 0; turn < 5; ++turn) loop.pause(1s);
  EXPECT_EQ(rings, 1);
}

}  // namespace
}  // namespace proxyd::test
