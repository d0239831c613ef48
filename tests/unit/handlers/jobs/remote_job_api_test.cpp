#include "handlers/jobs/rpc/remote_job_api.h"

#include <gtest/gtest.h>

#include "support/fake_clock_loop.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

TEST(RemoteJobApiTest, WaitsFifteenSecondsForARunnerAndDoesNotCountAPause) {
  test::FakeClockLoop loop;
  loop.allow_for_pauses();
  RemoteJobApi api(loop, nullptr);
  int code = 0;
  api.perform("work", op::Get{}, [&](const Result<Reply>& reply) { code = reply.error().code; });
  loop.advance(1s);
  loop.pause(20s);
  loop.advance(13900ms);
  EXPECT_EQ(code, 0);
  loop.advance(200ms);
  EXPECT_EQ(code, ETIMEDOUT);
}

}  // namespace
}  // namespace proxyd::jobs
