#include "handlers/jobs/rpc/fair_semaphore.h"

#include <gtest/gtest.h>

#include <deque>

#include "support/fake_clock_loop.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

struct Claimant {
  Claimant(FairSemaphore& semaphore, ClientKey client) : is_granted(claim.ask(semaphore, client, 1)) {}
  void grant() { is_granted = true; }
  void recall() { is_granted = false; }

  FairSemaphore::Permit claim{Callback::to<&Claimant::grant>(this), Callback::to<&Claimant::recall>(this)};
  bool is_granted;
};

class ThreeLinks : public testing::Test {
 protected:
  Claimant& ask(ClientKey client) { return claimants_.emplace_back(semaphore_, client); }
  std::string granted_after(Duration time) {
    loop_.advance(time);
    std::string marks;
    for (const Claimant& claimant : claimants_) marks += claimant.is_granted ? 'x' : '-';
    return marks;
  }

  test::FakeClockLoop loop_;
  FairSemaphore semaphore_{loop_, 3};
  std::deque<Claimant> claimants_;
};

TEST_F(ThreeLinks, GoToClientsInTurn) {
  for (const ClientKey client : {1, 1, 1, 1, 1, 1, 2}) ask(client);
  EXPECT_EQ(granted_after(1h), "xxx----");
  claimants_.pop_front();
  claimants_.pop_front();
  EXPECT_EQ(granted_after(1ms), "xx--x");
}

TEST_F(ThreeLinks, AreRecalledOnlyForAWaiterAndFromTheClientThatHoldsMost) {
  for (const ClientKey client : {1, 2, 2}) ask(client).claim.allow_recall(0);
  EXPECT_EQ(granted_after(1h), "xxx");
  ask(3);
  EXPECT_EQ(granted_after(1ms), "x-xx");
}

TEST_F(ThreeLinks, AreNotRecalledBeforeAFastClientWouldHaveFinished) {
  for (const ClientKey client : {1, 1, 1}) ask(client).claim.allow_recall(16 * kMiB);
  ask(2);
  EXPECT_EQ(granted_after(490ms), "xxx-");
  EXPECT_EQ(granted_after(30ms), "-xxx");
}

}  // namespace
}  // namespace proxyd::jobs
