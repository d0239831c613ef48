#include "frontend/transfer_monitor.h"

#include <gtest/gtest.h>

namespace proxyd::frontend {
namespace {

using namespace std::chrono_literals;
using Verdict = TransferMonitor::Verdict;

// A download with the default limits, in which proxyd is always waiting on the client.
class DownloadMonitor : public testing::Test {
 protected:
  DownloadMonitor() { monitor.start_waiting(now); }

  // Checks the download once a second, and returns how long it lasted, up to `max_time`.
  std::chrono::seconds take_each_second(uint64_t bytes, std::chrono::seconds max_time) {
    for (std::chrono::seconds time = 1s; time <= max_time; ++time) {
      verdict = monitor.check_download(now += 1s, taken += bytes, limits);
      if (verdict != Verdict::ok) return time;
    }
    return max_time;
  }

  TransferMonitor::Limits limits{30s, 256};
  Instant now{1h};
  TransferMonitor monitor;
  uint64_t taken = 0;
  Verdict verdict = Verdict::ok;
};

TEST_F(DownloadMonitor, AClientThatReadsNothingStallsAtTheTimeout) {
  EXPECT_EQ(take_each_second(0, 1h), 30s);
  EXPECT_EQ(verdict, Verdict::stalled);
}

TEST_F(DownloadMonitor, BytesEarnTimeAtTheMinimumRate) {
  take_each_second(256 * 101, 1s);
  EXPECT_EQ(take_each_second(0, 1h), 130s);
}

TEST_F(DownloadMonitor, AtMostTenMinutesAreSavedUp) {
  take_each_second(kGiB, 5s);
  EXPECT_EQ(take_each_second(0, 1h), 10min);
}

TEST_F(DownloadMonitor, ALongerTimeoutStillHolds) {
  limits.timeout = 20min;
  take_each_second(kGiB, 1s);
  EXPECT_EQ(take_each_second(0, 1h), 20min);
}

TEST_F(DownloadMonitor, WithNoMinimumRateAnyProgressEarnsTheMost) {
  limits.bytes_per_second = 0;
  take_each_second(1, 1s);
  EXPECT_EQ(take_each_second(0, 1h), 10min);
}

TEST_F(DownloadMonitor, ATrickleRunsOutOfTime) {
  EXPECT_EQ(take_each_second(128, 1h), 60s);
  EXPECT_EQ(verdict, Verdict::too_slow);
}

// The reader's kernel opens the window only when a good part of its buffer is free.
TEST_F(DownloadMonitor, ASteadyReaderMayProgressInRareSteps) {
  take_each_second(4 * kMiB, 1s);
  for (int step = 0; step < 100; ++step) {
    ASSERT_EQ(take_each_second(0, 127s), 127s);
    ASSERT_EQ(take_each_second(128'000, 1s), 1s);
    ASSERT_EQ(verdict, Verdict::ok);
  }
}

TEST_F(DownloadMonitor, AClientIsOverdueFromTheTimeoutUntilItReadsAgain) {
  take_each_second(kMiB, 1s);
  take_each_second(0, 29s);
  EXPECT_FALSE(monitor.is_overdue());
  take_each_second(0, 1s);
  EXPECT_TRUE(monitor.is_overdue());
  take_each_second(1, 5s);
  EXPECT_TRUE(monitor.is_overdue());
  take_each_second(kMiB, 1s);
  EXPECT_FALSE(monitor.is_overdue());
}

}  // namespace
}  // namespace proxyd::frontend
