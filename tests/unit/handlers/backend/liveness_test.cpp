#include "handlers/backend/http2/liveness.h"

#include <gtest/gtest.h>

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;
using Verdict = Liveness::Verdict;

class LivenessTest : public testing::Test {
 protected:
  LivenessTest() {
    liveness_.note_input(now_);
    liveness_.note_request(now_);
  }

  Verdict after(Duration time) { return liveness_.check(now_ += time, 60s); }

  Instant now_{24h};
  Liveness liveness_;
};

TEST_F(LivenessTest, GivesUpOnAServerThatIgnoresAPing) {
  EXPECT_EQ(after(4s), Verdict::fine);
  EXPECT_FALSE(liveness_.is_in_doubt(now_));
  EXPECT_EQ(after(1s), Verdict::needs_ping);
  EXPECT_TRUE(liveness_.is_in_doubt(now_));
  EXPECT_EQ(after(59s), Verdict::fine);
  EXPECT_EQ(after(1s), Verdict::dead);
}

TEST_F(LivenessTest, PingsOnceInSixMinutesUntilThereIsAResponse) {
  ASSERT_EQ(after(5s), Verdict::needs_ping);
  liveness_.note_input(now_);
  liveness_.note_request(now_);
  EXPECT_EQ(after(359s), Verdict::fine);
  EXPECT_EQ(after(1s), Verdict::needs_ping);
  liveness_.note_input(now_);
  liveness_.note_response();
  liveness_.note_request(now_);
  EXPECT_EQ(after(5s), Verdict::needs_ping);
}

TEST_F(LivenessTest, TakesNoOtherFrameForAnAnswer) {
  liveness_.note_input(now_ += 1s);
  EXPECT_EQ(after(4s), Verdict::fine);
  EXPECT_EQ(after(1s), Verdict::needs_ping);
  EXPECT_TRUE(liveness_.is_in_doubt(now_));
}

TEST_F(LivenessTest, PingsAQuietStreamsServerAfterSixMinutes) {
  liveness_.note_input(now_);
  liveness_.note_response();
  EXPECT_EQ(after(359s), Verdict::fine);
  EXPECT_FALSE(liveness_.is_in_doubt(now_));
  EXPECT_EQ(after(1s), Verdict::needs_ping);
}

}  // namespace
}  // namespace proxyd::backend
