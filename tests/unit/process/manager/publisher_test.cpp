#include "process/manager/publisher.h"

#include <gtest/gtest.h>

#include "services/certificates/table.h"
#include "support/fake_clock_loop.h"

namespace proxyd::manager {
namespace {

class PublisherTest : public testing::Test {
 protected:
  void relay() {
    publisher_.on_relayed(std::exchange(unconfirmed_, 0));
    loop_.turn({});
  }

  test::FakeClockLoop loop_;
  certificates::Table table_;
  uint64_t unconfirmed_ = 0;
  Publisher publisher_{loop_, [this](const std::string& update) {
                         ++unconfirmed_;
                         table_.apply(certificates::Update::decode(update));
                       }};
};

TEST_F(PublisherTest, ReportsDeliveryOnlyOnceTheEntryHasBeenConfirmed) {
  for (int number = 0; number < 1000; ++number) publisher_.publish({.name = std::to_string(number)});
  bool is_delivered = false;
  const Publisher::Handle delivery = publisher_.when_delivered([&] { is_delivered = true; });
  while (table_.find("999").name.empty()) {
    relay();
    ASSERT_EQ(unconfirmed_, 1);
  }
  loop_.turn({});
  EXPECT_FALSE(is_delivered);
  relay();
  EXPECT_TRUE(is_delivered);
}

TEST_F(PublisherTest, KeepsACertificateThatALaterEntryLeavesOut) {
  publisher_.publish({.name = "a", .issued = certificates::Issued{"pem"}});
  publisher_.publish({.name = "a", .failures = 1});
  relay();
  publisher_.publish({.name = "a", .failures = 2});
  relay();
  EXPECT_EQ(table_.find("a").failures, 2);
  EXPECT_EQ(table_.find("a").issued->pem, "pem");
}

TEST_F(PublisherTest, ProvisionalEntriesOnlyFillGaps) {
  publisher_.publish({.name = "a", .issued = certificates::Issued{"in charge"}});
  publisher_.publish({.name = "b", .challenge = certificates::Challenge{.token = "token"}});
  relay();
  publisher_.publish_provisionally(
      {{"a", certificates::Issued{"stored"}}, {"b", certificates::Issued{"stored"}}});
  EXPECT_EQ(table_.find("a").issued->pem, "in charge");
  EXPECT_EQ(table_.find("b").issued->pem, "stored");
  EXPECT_EQ(table_.find("b").challenge->token, "token");
}

}  // namespace
}  // namespace proxyd::manager
