#include "handlers/jobs/link/remote_desk.h"

#include <gtest/gtest.h>

#include "support/fake_clock_loop.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

TEST(RemoteDeskTest, WaitsFifteenSecondsForARunnerAndDoesNotCountAPause) {
  test::FakeClockLoop loop;
  loop.allow_for_pauses();
  RemoteDesk desk(loop, nullptr);
  int code = 0;
  desk.perform("work", op::Look{}, [&](const Result<Reply>& reply) { code = reply.error().code; });
  loop.advance(1s);
  loop.pause(20s);
  loop.advance(13900ms);
  EXPECT_EQ(code, 0);
  loop.advance(200ms);
  EXPECT_EQ(code, ETIMEDOUT);
}

}  // namespace
}  // namespace proxyd::jobs
