#include "handlers/jobs/rpc/fair_semaphore.h"

#include <gtest/gtest.h>

#include <deque>

#include "support/fake_clock_loop.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

struct Holder {
  Holder(FairSemaphore& semaphore, ClientKey client) : is_granted(permit.acquire(semaphore, client, 1)) {}
  void grant() { is_granted = true; }
  void revoke() { is_granted = false; }

  FairSemaphore::Permit permit{Callback::to<&Holder::grant>(this), Callback::to<&Holder::revoke>(this)};
  bool is_granted;
};

class ThreePermits : public testing::Test {
 protected:
  Holder& acquire(ClientKey client) { return holders_.emplace_back(semaphore_, client); }
  std::string granted_after(Duration time) {
    loop_.advance(time);
    std::string marks;
    for (const Holder& holder : holders_) marks += holder.is_granted ? 'x' : '-';
    return marks;
  }

  test::FakeClockLoop loop_;
  FairSemaphore semaphore_{loop_, 3};
  std::deque<Holder> holders_;
};

TEST_F(ThreePermits, GoToClientsInTurn) {
  for (const ClientKey client : {1, 1, 1, 1, 1, 1, 2}) acquire(client);
  EXPECT_EQ(granted_after(1h), "xxx----");
  holders_.pop_front();
  holders_.pop_front();
  EXPECT_EQ(granted_after(1ms), "xx--x");
}

TEST_F(ThreePermits, AreRevokedOnlyForAWaiterAndFromTheLargestHolder) {
  for (const ClientKey client : {1, 2, 2}) acquire(client).permit.allow_revocation(0);
  EXPECT_EQ(granted_after(1h), "xxx");
  acquire(3);
  EXPECT_EQ(granted_after(1ms), "x-xx");
}

TEST_F(ThreePermits, AreNotRevokedBeforeAFastClientWouldHaveFinished) {
  for (const ClientKey client : {1, 1, 1}) acquire(client).permit.allow_revocation(16 * kMiB);
  acquire(2);
  EXPECT_EQ(granted_after(490ms), "xxx-");
  EXPECT_EQ(granted_after(30ms), "-xxx");
}

}  // namespace
}  // namespace proxyd::jobs
