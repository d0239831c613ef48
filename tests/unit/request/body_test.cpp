#include <gtest/gtest.h>

#include "handlers.h"

namespace proxyd::request {
namespace {

class Body : public testing::Test {
 protected:
  void begin(uint64_t limit, bool buffered) {
    sent_.body.begin(sent_.head, {{limit}, "max_body"}, buffered, sent_.request.spool_charge);
  }

  test::FakeWorker worker_;
  test::FakeRequest sent_{worker_, "POST", "/"};
};

TEST_F(Body, IsGatheredOnlyOnceItHasEnded) {
  sent_.head.framing = {true};
  sent_.client.unread = "one ";
  sent_.client.has_ended = false;
  begin(100, /*buffered=*/true);
  EXPECT_FALSE(sent_.body.gather());
  sent_.client.unread = "two";
  sent_.client.has_ended = true;
  EXPECT_TRUE(sent_.body.gather());
  EXPECT_EQ(sent_.body.size(), 7);
  EXPECT_EQ(read_available(sent_), "one two");
}

TEST_F(Body, ADeclaredLengthOverTheLimitIsRefusedBeforeAny100) {
  sent_.set_body("12345");
  sent_.head.expects_continue = true;
  begin(4, /*buffered=*/true);
  EXPECT_EQ(sent_.body.fault().value().status(), 413);
  EXPECT_EQ(sent_.body.fault().value().setting, "max_body");
  EXPECT_TRUE(sent_.client.interim_statuses.empty());
}

TEST_F(Body, AClientGetsOne100HoweverOftenItIsRerouted) {
  sent_.set_body("12345");
  sent_.head.expects_continue = true;
  begin(5, /*buffered=*/true);
  begin(5, /*buffered=*/true);
  EXPECT_FALSE(sent_.body.fault());
  EXPECT_EQ(sent_.client.interim_statuses, std::vector<uint16_t>{100});
}

TEST_F(Body, AStreamedBodyGivesNoByteOverTheLimit) {
  sent_.head.framing = {true};
  sent_.client.unread = "12345";
  begin(4, /*buffered=*/false);
  EXPECT_EQ(read_available(sent_), "");
  EXPECT_EQ(sent_.body.fault().value().status(), 413);
}

TEST_F(Body, TheSmallerOfTwoLimitsIsTheOneThatIsNamed) {
  sent_.set_body("12345");
  sent_.body.require_whole({{4}, "jobs.NAME.max_body"});
  begin(100, /*buffered=*/false);
  EXPECT_TRUE(sent_.body.is_buffered());
  EXPECT_EQ(sent_.body.fault().value().setting, "jobs.NAME.max_body");
}

TEST_F(Body, AStreamedBodyCanBeRewoundOnlyWhileItIsUnread) {
  sent_.set_body("12345");
  begin(5, /*buffered=*/false);
  EXPECT_TRUE(sent_.body.rewind());
  EXPECT_EQ(sent_.body.read(1).bytes.view(), "1");
  EXPECT_FALSE(sent_.body.rewind());
}

}  // namespace
}  // namespace proxyd::request
