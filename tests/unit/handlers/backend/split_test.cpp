#include "handlers/backend/split.h"

#include <gtest/gtest.h>

#include "core/base/text.h"
#include "services/balance/hash.h"

namespace proxyd::backend {
namespace {

Share side(size_t index, uint32_t weight) {
  return {index, weight, balance::stable_hash(concat("side", index))};
}

TEST(Split, RaisingOneShareMovesKeysOnlyTowardsIt) {
  const std::vector<Share> before{side(0, 60), side(1, 35), side(2, 5)};
  const std::vector<Share> after{side(2, 95), side(1, 35), side(0, 60)};
  std::array<int, 3> counts_before{};
  std::array<int, 3> counts_after{};
  for (int user = 0; user < 20000; ++user) {
    const uint64_t key = balance::stable_hash(concat("user", user));
    const size_t was = share_for(before, key).backend;
    const size_t is = share_for(after, key).backend;
    ASSERT_TRUE(is == was || is == 2) << user;
    ++counts_before.at(was);
    ++counts_after.at(is);
  }
  EXPECT_NEAR(counts_before[0], 12000, 300);
  EXPECT_NEAR(counts_before[2], 1000, 150);
  EXPECT_NEAR(counts_after[2], 10000, 300);
}

}  // namespace
}  // namespace proxyd::backend
