#include "handlers/backend/retry_policy.h"

#include <gtest/gtest.h>

#include "handlers/backend/faults.h"
#include "services/balance/sizing/target_key.h"
#include "support/fake_clock_loop.h"
#include "support/fake_master.h"

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;
using Next = RetryPolicy::Next;

constexpr Failure kRefused{faults::connect_failure(ECONNREFUSED), Reached::no_connection};
constexpr Failure kUnreachable{faults::connect_failure(ENETUNREACH), Reached::no_connection};
constexpr Failure kTimedOut{faults::kConnectTimeout, Reached::no_connection};
constexpr Failure kUnsent{faults::kClosed, Reached::nothing_sent};
constexpr Failure kUnsentOnPooled{faults::kClosed, Reached::nothing_sent, true, 2s};
constexpr Failure kDropped{faults::kClosed, Reached::no_answer, false, 1s};
constexpr Failure kDroppedLate{faults::kClosed, Reached::no_answer, false, 1001ms};
constexpr Failure kDroppedLateOnPooled{faults::kClosed, Reached::no_answer, true, 2s};
constexpr Failure kStale{faults::kClosed, Reached::no_answer, true};
constexpr Failure kCutShort{faults::kIncomplete, Reached::too_far};

// No test here opens a socket: the addresses are only entries in the SharedBackend.
struct RetryPolicyTest : testing::Test {
  RetryPolicyTest() { request.method = "GET"; }

  // Each inner list is the addresses of one name in `servers`.
  void configure(std::initializer_list<std::initializer_list<std::string_view>> names) {
    for (size_t index = 0; index < names.size(); ++index)
      settings.servers.push_back({config::Address{concat("app", index), 80}, 1});
    pool->configure(1, settings, {});
    size_t index = 0;
    for (const auto& name : names) {
      std::vector<os::SocketAddress> addresses;
      for (const std::string_view ip : name) addresses.emplace_back(*os::IpAddress::parse(ip), 80);
      pool->shared().set_addresses(settings.servers[index++].address, addresses, loop.now());
    }
    for (const balance::ServerInfo& info : pool->shared().servers(loop.now()))
      servers.push_back(pool->server(info.id));
  }

  RetryPolicy begin(std::optional<balance::ServerId> affinity = {}) {
    RetryPolicy policy(*pool, params);
    policy.begin(affinity, loop.now());
    return policy;
  }

  bool fail(RetryPolicy& policy, size_t server, const Failure& failure) {
    policy.note_failed();
    return policy.is_safe_to_repeat(failure) && policy.plan_retry(failure, *servers[server], {}, loop.now());
  }

  Next reconsider(RetryPolicy& policy, size_t last_tried = 0) {
    return policy.reconsider(servers[last_tried].get(), loop.now());
  }

  // One character for each server: `x` if it is avoided.
  std::string avoided(const RetryPolicy& policy) const {
    std::string marks;
    for (const auto& server : servers) marks += policy.slot_request().avoid[server->id.index] ? 'x' : '.';
    return marks;
  }

  test::MinimalFakeMaster master;
  ipc::LocalWorker local_worker{master.segment, master.add_worker(0)};
  test::FakeClockLoop loop;
  std::shared_ptr<Pool> pool = *Pool::open(loop, local_worker, "app");
  std::vector<std::shared_ptr<Server>> servers;
  config::Backend settings{.name = "app", .connect_timeout = 5s, .retries = 2};
  Arena arena;
  http::RequestHead request{arena};
  request::BackendTrace trace;
  CallParams params{
      .settings = settings, .request = request, .trace = trace, .priority = config::Priority::normal};
};

TEST_F(RetryPolicyTest, OnlyAnIdempotentRequestIsRepeatedOnceAServerMayHaveSeenIt) {
  EXPECT_TRUE(begin().is_safe_to_repeat(kDropped));
  EXPECT_FALSE(begin().is_safe_to_repeat(kCutShort));
  request.method = "POST";
  EXPECT_TRUE(begin().is_safe_to_repeat(kRefused));
  EXPECT_TRUE(begin().is_safe_to_repeat(kUnsent));
  EXPECT_FALSE(begin().is_safe_to_repeat(kDropped));
  EXPECT_FALSE(begin().is_safe_to_repeat(kStale));
}

TEST_F(RetryPolicyTest, OnlyAutomaticSlotsAreToldTheTarget) {
  request.target = "/reports";
  EXPECT_EQ(begin().slot_request().target, 0);
  settings.slots.is_auto = true;
  EXPECT_EQ(begin().slot_request().target, balance::target_key_of("GET", "/reports"));
}

TEST_F(RetryPolicyTest, AJobThatAServerMayHaveSeenIsLeftToItsQueue) {
  params.priority = config::Priority::background;
  EXPECT_TRUE(begin().leaves_to_job_queue(kDropped));
  EXPECT_FALSE(begin().is_safe_to_repeat(kDropped));
  EXPECT_TRUE(begin().is_safe_to_repeat(kStale));
  EXPECT_TRUE(begin().is_safe_to_repeat(kRefused));
  EXPECT_FALSE(begin().leaves_to_job_queue({faults::kThreadQueueFull}));
}

TEST_F(RetryPolicyTest, EachRetryAvoidsTheServersThatFailedUntilRetriesRunOut) {
  configure({{"127.0.0.2"}, {"127.0.0.3"}, {"127.0.0.4"}, {"127.0.0.5"}});
  RetryPolicy policy = begin();
  EXPECT_FALSE(policy.is_retrying());
  EXPECT_TRUE(fail(policy, 0, kRefused));
  EXPECT_TRUE(fail(policy, 2, kDropped));
  EXPECT_EQ(avoided(policy), "x.x.");
  EXPECT_TRUE(policy.slot_request().is_retry);
  EXPECT_FALSE(fail(policy, 1, kRefused));
}

TEST_F(RetryPolicyTest, GivesUpWithTheLastRealFaultOnceEveryServerHasFailed) {
  configure({{"127.0.0.2"}, {"127.0.0.3"}, {"127.0.0.4"}});
  RetryPolicy policy = begin();
  EXPECT_TRUE(fail(policy, 0, kRefused));
  EXPECT_TRUE(fail(policy, 1, kDropped));
  EXPECT_TRUE(fail(policy, 2, kUnreachable)) << "an unreachable address costs no retry";
  EXPECT_EQ(reconsider(policy), Next::give_up);
  EXPECT_EQ(policy.last_fault().kind, http::FaultKind::backend_closed);
}

TEST_F(RetryPolicyTest, WaitsForTheOnlyServerToRestartUntilTheConnectTimeout) {
  configure({{"127.0.0.2"}});
  RetryPolicy policy = begin();
  for (int second = 0; second < 5; ++second, loop.advance(1s)) {
    ASSERT_TRUE(fail(policy, 0, kRefused));
    ASSERT_EQ(reconsider(policy), Next::pause_and_retry);
    EXPECT_EQ(policy.restart_pause(loop.now()), second == 0 ? 10ms : 100ms);
    EXPECT_FALSE(policy.avoids_servers());
  }
  EXPECT_TRUE(fail(policy, 0, kRefused));
  EXPECT_EQ(reconsider(policy), Next::give_up);
}

TEST_F(RetryPolicyTest, AJobDoesNotWaitForARestart) {
  configure({{"127.0.0.2"}});
  params.priority = config::Priority::background;
  RetryPolicy policy = begin();
  EXPECT_TRUE(fail(policy, 0, kRefused));
  EXPECT_EQ(reconsider(policy), Next::give_up);
}

TEST_F(RetryPolicyTest, TheOnlyServerIsTriedAgainUnlessItDroppedTheRequestLate) {
  configure({{"127.0.0.2"}});
  RetryPolicy early = begin();
  EXPECT_TRUE(fail(early, 0, kDropped));
  EXPECT_EQ(reconsider(early), Next::retry);
  RetryPolicy late = begin();
  EXPECT_TRUE(fail(late, 0, kDroppedLate));
  EXPECT_EQ(reconsider(late), Next::give_up);
}

TEST_F(RetryPolicyTest, AConnectTimeoutPostponesTheRestOfItsAddressFamily) {
  configure({{"127.0.0.2", "127.0.0.3", "fd00::2"}});
  RetryPolicy policy = begin();
  EXPECT_TRUE(fail(policy, 0, kTimedOut));
  EXPECT_EQ(avoided(policy), "xx.");
  EXPECT_TRUE(fail(policy, 2, kRefused));
  EXPECT_EQ(avoided(policy), "x.x");
}

TEST_F(RetryPolicyTest, AffinityIsDroppedWhenItsServerFails) {
  configure({{"127.0.0.2"}, {"127.0.0.3"}, {"127.0.0.4"}});
  RetryPolicy policy = begin(servers[1]->id);
  EXPECT_EQ(avoided(policy), "x.x");
  EXPECT_TRUE(fail(policy, 1, kDropped));
  EXPECT_EQ(reconsider(policy, 1), Next::retry);
  EXPECT_EQ(avoided(policy), ".x.");
  EXPECT_TRUE(policy.has_affinity()) << "the next connection must still be private";
}

TEST_F(RetryPolicyTest, OnlyRequestsThatReachedAServerSpendTheBudget) {
  configure({{"127.0.0.2"}, {"127.0.0.3"}});
  const balance::FairKey key = begin().slot_request().fair_key;
  while (pool->retry_budget().take(key, loop.now())) pool->retry_budget().note_failed(key);
  RetryPolicy policy(*pool, params);
  EXPECT_FALSE(fail(policy, 0, kDropped));
  EXPECT_TRUE(fail(policy, 0, kRefused));
}

// How many of the failures are followed by another attempt.
size_t survived(std::initializer_list<Failure> failures) {
  RetryHistory history;
  size_t count = 0;
  for (const Failure& failure : failures) {
    if (!history.allows_sending_after(failure)) break;
    ++count;
  }
  return count;
}

TEST(RetryHistory, ARequestThatWasDroppedLateIsSentTwiceAtMost) {
  EXPECT_EQ(survived({kDropped, kDropped, kStale, kDropped}), 4);
  EXPECT_EQ(survived({kDroppedLate, kDropped}), 1);
  EXPECT_EQ(survived({kDroppedLateOnPooled, kStale}), 1);
  EXPECT_EQ(survived({kDropped, kDroppedLate}), 1);
  EXPECT_EQ(survived({kStale, kRefused, kDroppedLate, kRefused, kUnsentOnPooled, kDroppedLate}), 5);
}

TEST(RetryHistory, UnreachableAddressesCostNoRetryUntilTheirTimeIsUp) {
  RetryHistory history;
  for (uint32_t index = 0; index < 100; ++index) EXPECT_TRUE(history.note_unreachable({index}, {}, 5s));
  EXPECT_TRUE(history.note_unreachable({100}, 3s, 5s));
  EXPECT_TRUE(history.note_unreachable({101}, 3s, 5s));
  EXPECT_FALSE(history.note_unreachable({102}, 3s, 5s));
}

}  // namespace
}  // namespace proxyd::backend
