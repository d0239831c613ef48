#include "process/manager/schedule.h"

#include <gtest/gtest.h>

namespace proxyd::manager {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;

constexpr std::chrono::sys_seconds kIssued{days(20'000)};
const Failure kTransient{Failure::Kind::transient};
const Failure kInvalid{Failure::Kind::validation};

Certificate lasting(std::chrono::seconds life, std::chrono::sys_seconds from = kIssued) {
  return {{.summary = {.not_before = from, .not_after = from + life}}};
}

// The times of the first `count` failures, if each attempt is made as soon as it may be.
std::vector<Period> failure_times(const Failure& failure, Doubling waits, int count) {
  std::vector<Period> times;
  std::optional<Backoff> backoff;
  for (Time now = kIssued; std::ssize(times) < count; now = backoff->ends_at(now, "same")) {
    times.push_back(now - kIssued);
    backoff = Backoff::after(backoff, failure, waits, now, "same");
  }
  return times;
}

TEST(Backoff, DoublesUpToItsLimitAfterTransientFailures) {
  const std::vector<Period> times = failure_times(kTransient, kOrderWaits, 100);
  EXPECT_EQ(std::vector(times.begin(), times.begin() + 4), (std::vector<Period>{0s, 5s, 15s, 35s}));
  EXPECT_EQ(times[99] - times[98], 1h);
}

TEST(Backoff, AllowsNoHourMoreThanFiveFailedValidations) {
  const std::vector<Period> times = failure_times(kInvalid, kOrderWaits, 20);
  // The first two waits are skipped while there are other kinds of challenge to try.
  for (size_t first = 0; first + 5 < times.size(); ++first)
    EXPECT_GT(times[first + 5] - times[first], 1h + 2min);
  EXPECT_EQ(times[19] - times[18], 6h);
}

TEST(Backoff, EndsWithAChangeOfSettingsUnlessTheAuthorityDemandedIt) {
  EXPECT_LE(Backoff::after({}, kInvalid, kOrderWaits, kIssued, "old").ends_at(kIssued, "new"), kIssued);
  const Failure limited{.kind = Failure::Kind::refused, .retry_after = kIssued + 3h};
  EXPECT_EQ(Backoff::after({}, limited, kOrderWaits, kIssued, "old").ends_at(kIssued, "new"), kIssued + 3h);
}

TEST(Backoff, StillGrowsIfTheAuthorityKeepsSayingToRetryAtOnce) {
  const std::vector<Period> times =
      failure_times({.kind = Failure::Kind::refused, .retry_after = kIssued}, kOrderWaits, 4);
  EXPECT_EQ(times.back(), 35s);
}

TEST(Backoff, IsForgottenIfTheClockWasAhead) {
  const Failure limited{.kind = Failure::Kind::refused, .retry_after = kIssued + days(400)};
  EXPECT_LE(Backoff::after({}, limited, kOrderWaits, kIssued + days(399), "").ends_at(kIssued, ""), kIssued);
}

TEST(Renewal, IsDueWithAThirdOfTheLifeLeft) {
  EXPECT_EQ(Renewal{.obtained_at = kIssued}.due_at(lasting(days(90))), kIssued + days(60));
}

TEST(Renewal, KeepsItsMomentWhileTheWindowStaysTheSame) {
  const Certificate certificate = lasting(days(90));
  const Window window{kIssued + days(10), kIssued + days(12)};
  Renewal renewal{.obtained_at = kIssued};
  renewal.take_suggestion(window, certificate, 5000);
  renewal.take_suggestion(window, certificate, 7000);
  EXPECT_EQ(renewal.due_at(certificate), window.start + 5s);
  renewal.take_suggestion({window.start, window.start + 1s}, certificate, UINT64_MAX);
  EXPECT_LT(renewal.due_at(certificate), window.start + 1s);
}

TEST(Renewal, LeavesTimeForRetriesWhateverTheWindow) {
  const Certificate certificate = lasting(days(90));
  Renewal renewal{.obtained_at = kIssued};
  renewal.take_suggestion({kIssued + days(91), kIssued + days(92)}, certificate, 0);
  EXPECT_EQ(renewal.due_at(certificate), kIssued + days(60));
  renewal.take_suggestion({kIssued + days(89), kIssued + days(92)}, certificate, 0);
  EXPECT_EQ(renewal.due_at(certificate), kIssued + days(81));
}

TEST(Renewal, SlowsDownIfEachCertificateIsDueAsItArrives) {
  Renewal renewal{.obtained_at = kIssued};
  Time now = kIssued;
  int count = 0;
  for (; now < kIssued + days(1); ++count) {
    const Certificate old = lasting(days(90), std::chrono::floor<std::chrono::seconds>(now) - days(80));
    now = std::max(now, renewal.due_at(old));
    renewal = renewal.successor(&old, now);
  }
  EXPECT_LE(count, 12);
}

TEST(Renewal, NeverWaitsUntilACertificateHasExpired) {
  const Renewal renewal{.obtained_at = kIssued, .hasty_renewals = 8};
  EXPECT_EQ(renewal.due_at(lasting(days(1) + 30s, kIssued - days(1))), kIssued + 20s);
}

TEST(Renewal, AsksForTheWindowBetweenEachMinuteAndEachDay) {
  Renewal renewal{.obtained_at = kIssued};
  const Time now = kIssued + days(1);
  renewal.schedule_check(now, now, 6h);
  EXPECT_EQ(renewal.check_at, now + 1min);
  renewal.schedule_check(now, now + days(7), 6h);
  EXPECT_EQ(renewal.check_at, now + days(1));
}

}  // namespace
}  // namespace proxyd::manager
