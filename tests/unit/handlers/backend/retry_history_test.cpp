#include "handlers/backend/retry_history.h"

#include <gtest/gtest.h>

namespace proxyd::backend {
namespace {

using namespace std::chrono_literals;

constexpr Failure kDropped{.reached = Reached::no_answer, .since_sending = 1s};
constexpr Failure kHeld{.reached = Reached::no_answer, .since_sending = 1001ms};
constexpr Failure kStale{.reached = Reached::no_answer, .reused_connection = true};
constexpr Failure kHeldOnPooled{
    .reached = Reached::no_answer, .reused_connection = true, .since_sending = 2s};
constexpr Failure kUnsent{.reached = Reached::nothing_sent, .reused_connection = true, .since_sending = 2s};
constexpr Failure kRefused{.reached = Reached::no_connection};

// How many of them are followed by another attempt.
size_t survived(std::initializer_list<Failure> failures) {
  RetryHistory history;
  size_t count = 0;
  for (const Failure& failure : failures) {
    if (!history.allows_sending_after(failure)) break;
    ++count;
  }
  return count;
}

TEST(RetryHistory, AHeldRequestIsSentTwiceAtMost) {
  EXPECT_EQ(survived({kDropped, kDropped, kStale, kDropped}), 4);
  EXPECT_EQ(survived({kHeld, kDropped}), 1);
  EXPECT_EQ(survived({kHeldOnPooled, kStale}), 1);
  EXPECT_EQ(survived({kDropped, kHeld}), 1);
  EXPECT_EQ(survived({kStale, kRefused, kHeld, kRefused, kUnsent, kHeld}), 5);
}

TEST(RetryHistory, UnreachableAddressesAreFreeForSoLong) {
  RetryHistory history;
  for (uint32_t index = 0; index < 100; ++index) EXPECT_TRUE(history.note_unreachable({index}, {}, 5s));
  EXPECT_TRUE(history.note_unreachable({100}, 3s, 5s));
  EXPECT_TRUE(history.note_unreachable({101}, 3s, 5s));
  EXPECT_FALSE(history.note_unreachable({102}, 3s, 5s));
}

}  // namespace
}  // namespace proxyd::backend
