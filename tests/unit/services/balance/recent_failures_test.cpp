#include "services/balance/support.h"

namespace proxyd::balance {
namespace {

struct Failing : testing::Test, Scene {
  Failing() { configure(); }

  void refuse() { shared(1).note_error(server(1).id, {"connection_refused", "cannot connect"}, now); }
  void drop(bool is_repeat = false) {
    shared(1).note_error(server(1).id, {"connection_terminated", "closed", true, is_repeat}, now);
  }
  void answer() { shared(2).report_success(server(1).id, now, now); }
};

TEST_F(Failing, OneRefusalIsEnoughAndOneAnswerEndsIt) {
  answer();
  refuse();
  now += 3s;
  EXPECT_TRUE(server(1).failing);
  EXPECT_EQ(server(1).last_error->cause, "cannot connect");
  EXPECT_EQ(server(1).last_error->age, 3s);
  answer();
  EXPECT_FALSE(server(1).failing);
}

TEST_F(Failing, OneRequestIsNotEnoughUnlessTheServerHasNeverAnswered) {
  drop();
  EXPECT_TRUE(server(1).failing);
  answer();
  for (const bool is_repeat : {false, true, true}) drop(is_repeat);
  now += 1min;
  EXPECT_FALSE(server(1).failing);
  drop();
  EXPECT_TRUE(server(1).failing);
}

TEST_F(Failing, ManyRequestsAreNotEnoughWhileOthersAreAnswered) {
  for (int round = 0; round < 5; ++round) {
    answer();
    now += 500ms;
    for (int count = 0; count < 10; ++count) drop();
    EXPECT_FALSE(server(1).failing);
  }
}

TEST_F(Failing, ResponsesThatAreCutOffCountUntilOneIsWholeOrLasts) {
  const auto cut_off_twice = [this] {
    for (int count = 0; count < 2; ++count) {
      answer();
      shared(1).note_error(server(1).id, {.was_sent = true, .was_cut_off = true}, now);
      now += 1s;
    }
    answer();
  };
  cut_off_twice();
  EXPECT_TRUE(server(1).failing);
  shared(2).note_whole_response(server(1).id, now);
  EXPECT_FALSE(server(1).failing);
  cut_off_twice();
  now += 1s;
  EXPECT_FALSE(server(1).failing);
}

TEST_F(Failing, ChecksCountBeforeTheyTakeTheServerOut) {
  shared().report_check(server(1).id, false, 3, now, "status 500");
  EXPECT_TRUE(server(1).failing && server(1).healthy);
  EXPECT_EQ(server(1).last_error->cause, "status 500");
  refuse();
  shared().report_check(server(1).id, true, 3, now);
  EXPECT_FALSE(server(1).failing);
  drop();
  shared().report_check(server(1).id, true, 3, now);
  EXPECT_TRUE(server(1).failing);
}

TEST_F(Failing, ANewServerInheritsNothing) {
  refuse();
  configure();
  EXPECT_TRUE(server(1).failing);
  settings.servers = {literal(2)};
  configure();
  EXPECT_FALSE(server(2).failing || server(2).last_error);
}

}  // namespace
}  // namespace proxyd::balance
