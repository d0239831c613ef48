#include "handlers/jobs/delivery/delivery_policy.h"

#include <gtest/gtest.h>

#include <set>

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;
using Statuses = std::vector<uint16_t>;

TEST(DeliveryPolicy, GivesEachStatusAVerdict) {
  const config::JobQueue queue{.success = {{200, 299}, {303, 303}}};
  for (const uint16_t status : Statuses{200, 204, 299, 303})
    EXPECT_EQ(verdict_for(queue, status), Verdict::done);
  for (const uint16_t status : Statuses{408, 429, 500, 599})
    EXPECT_EQ(verdict_for(queue, status), Verdict::retry);
  for (const uint16_t status : Statuses{301, 304, 400, 404, 600})
    EXPECT_EQ(verdict_for(queue, status), Verdict::dead);
}

TEST(DeliveryPolicy, OnlyTheListedStatusesCompleteAJob) {
  const config::JobQueue queue{.success = {{302, 302}, {503, 503}}};
  for (const uint16_t status : Statuses{302, 503}) EXPECT_EQ(verdict_for(queue, status), Verdict::done);
  for (const uint16_t status : Statuses{200, 303}) EXPECT_EQ(verdict_for(queue, status), Verdict::dead);
  EXPECT_EQ(verdict_for(queue, 502), Verdict::retry);
}

TEST(DeliveryPolicy, ReadsRetryAfterInBothForms) {
  const WallTime now(784111777s);  // Sun, 06 Nov 1994 08:49:37 GMT
  EXPECT_EQ(parse_retry_after("120", now), 2min);
  EXPECT_EQ(parse_retry_after("Sun, 06 Nov 1994 08:50:07 GMT", now), 30s);
  for (const char* far : {"99999999999999999999999", "Fri, 31 Dec 9999 23:59:59 GMT"})
    EXPECT_EQ(parse_retry_after(far, now), kForever);
  for (const char* useless : {"", "-1", "soon", "Sat, 05 Nov 1994 08:49:37 GMT"})
    EXPECT_EQ(parse_retry_after(useless, now), 0s);
}

TEST(DeliveryPolicy, BackoffDoublesWithJitterUpToItsBound) {
  const config::JobQueue queue{.backoff = 1s, .max_backoff = 1h};
  std::set<Duration> delays;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    const uint64_t random = seed * 0x9e3779b97f4a7c15;
    delays.insert(retry_delay(queue, 4, {}, random));
    EXPECT_GE(retry_delay(queue, kUnlimited, {}, random), 45min);
    EXPECT_LE(retry_delay(queue, kUnlimited, {}, random), 1h);
    EXPECT_EQ(retry_delay(queue, 1, 1min, random), 1min);
    EXPECT_EQ(retry_delay(queue, 1, kForever, random), 1h);
  }
  EXPECT_GT(delays.size(), 90);
  EXPECT_GE(*delays.begin(), 6s);
  EXPECT_LE(*delays.rbegin(), 10s);
}

TEST(DeliveryPolicy, RetryAfterMayPassMaxBackoff) {
  EXPECT_EQ(retry_delay({.backoff = 1s, .max_backoff = 2s}, 9, 1min, 0), 1min);
  EXPECT_EQ(retry_delay({.backoff = 1s, .max_backoff = 2s}, 9, 24h, 0), 1h);
  EXPECT_EQ(retry_delay({.backoff = 1s, .max_backoff = 5h}, 9, 24h, 0), 5h);
}

TEST(DeliveryPolicy, AllowsThreeAttemptsPastTheLimit) {
  EXPECT_FALSE(exceeds_hard_attempt_limit({.attempts = 2}, 5));
  EXPECT_TRUE(exceeds_hard_attempt_limit({.attempts = 2}, 6));
  EXPECT_FALSE(exceeds_hard_attempt_limit({.attempts = kUnlimited}, kUnlimited));
}

TEST(DeliveryPolicy, TakesOnlyFreeSlotsThatNoRequestWaitsFor) {
  EXPECT_EQ(allowed_deliveries(8, {.slots = 9, .in_use = 7}), 2);
  EXPECT_EQ(allowed_deliveries(8, {.slots = 9, .in_use = 9}), 0);
  EXPECT_EQ(allowed_deliveries(8, {.slots = 9, .in_use = 7, .waiting = 1}), 0);
  EXPECT_EQ(allowed_deliveries(8, {.slots = 0}), 1);
}

TEST(DeliveryPolicy, QueuesShareHalfTheSlotsButEachGetsOne) {
  EXPECT_EQ(allowed_deliveries(8, {.own = 3}), 5);
  EXPECT_EQ(allowed_deliveries(2, {.own = 3}), 0);
  EXPECT_EQ(allowed_deliveries(8, {.own = 1, .slots = 9}), 3);
  EXPECT_EQ(allowed_deliveries(8, {.own = 1, .others = 2, .slots = 9}), 1);
  EXPECT_EQ(allowed_deliveries(8, {.others = 4, .slots = 9}), 1);
  EXPECT_EQ(allowed_deliveries(8, {.own = 1, .slots = 1}), 0);
}

TEST(StoredTarget, IsNotDeliveredAsIfItNamedAHost) {
  const auto delivered = [](std::string_view stored) {
    Arena arena;
    http::RequestHead head(arena);
    head.target = stored;
    prepare_for_delivery(head, Status{}, 0);
    return std::string(head.target);
  };
  EXPECT_EQ(delivered("///x//admin"), "/x//admin");
  EXPECT_EQ(delivered("//\\x/admin"), "/%5Cx/admin");
}

}  // namespace
}  // namespace proxyd::jobs
