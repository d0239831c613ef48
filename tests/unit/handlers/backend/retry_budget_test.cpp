#include "handlers/backend/retry_budget.h"

#include <gtest/gtest.h>

namespace proxyd::backend {
namespace {

// Sends requests whose two retries fail, and returns how many retries were allowed.
int fail_requests(RetryBudget& budget, int count, balance::FairKey first_key, uint32_t keys) {
  int retries = 0;
  for (int number = 0; number < count; ++number) {
    const balance::FairKey key = first_key + number % keys;
    budget.count_request({});
    for (int attempt = 0; attempt < 2 && budget.take(key, {}); ++attempt, ++retries) budget.note_failed(key);
  }
  return retries;
}

TEST(RetryBudget, OneAddressLeavesAnotherItsRetries) {
  RetryBudget budget;
  EXPECT_NEAR(fail_requests(budget, 512, 1, 1), 512 * 0.25 + 16, 1);
  EXPECT_EQ(fail_requests(budget, 10, 2, 10), 20);
  EXPECT_EQ(fail_requests(budget, 10, 1, 1), 0);
}

TEST(RetryBudget, AnOutageIsCappedWhateverTheAddresses) {
  RetryBudget many;
  EXPECT_NEAR(fail_requests(many, 1000, 1, 1000), 1000 * 0.25 + 16, 3);
  RetryBudget two;
  EXPECT_LE(fail_requests(two, 1000, 1, 2), 2 * (1000 / 4 + 16));
}

}  // namespace
}  // namespace proxyd::backend
