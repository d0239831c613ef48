#include <map>
#include <random>

#include "services/balance/support.h"

namespace proxyd::balance {
namespace {

struct Fairness : testing::Test, Scene {
  Fairness() { settings.queue = {.size = 100, .timeout = 2s, .order = config::QueueOrder::adaptive}; }

  void ask_from(std::initializer_list<FairKey> keys) {
    configure();
    for (const FairKey key : keys) ask({.fair_key = key});
    poll();
  }
  std::optional<FairKey> key_to_give_way() {
    const std::optional<SlotClaim> claim = board().slot_to_reclaim(now);
    return claim && claim->servers.any() ? std::optional(claim->key) : std::nullopt;
  }
};

TEST_F(Fairness, KeysTakeTurnsWithinAPriority) {
  ask_from({1, 1, 1, 1, 2, 2, 3});
  ask({.priority = Priority::high, .fair_key = 1});
  EXPECT_EQ(order_of_service(), (std::vector{0, 7, 1, 4, 6, 2, 5, 3}));
}

TEST_F(Fairness, FifoStaysInOrderButRefusesFromTheLongestLine) {
  settings.queue = {.size = 4, .order = config::QueueOrder::fifo};
  ask_from({1, 1, 1, 1, 1, 2, 1, 2, 3});
  EXPECT_EQ(requests[4].state(), State::pushed_out);
  EXPECT_EQ(requests[6].state(), State::queue_full);
  EXPECT_EQ(order_of_service(), (std::vector{0, 1, 5, 7, 8}));
}

TEST_F(Fairness, AmongEqualsTheNewcomerIsRefused) {
  for (const uint32_t size : {0, 2}) {
    settings.queue.size = size;
    ask_from({1, 2, 3, 4});
    EXPECT_EQ(requests.back().state(), State::queue_full);
    EXPECT_EQ(order_of_service().size(), 1 + size);
    requests.clear();
  }
}

TEST_F(Fairness, AHigherPriorityTakesItsPlaceFromTheLongestLine) {
  settings.queue.size = 3;
  ask_from({9, 1, 1, 2});
  ask({.priority = Priority::high, .fair_key = 3});
  EXPECT_EQ(order_of_service(), (std::vector{0, 4, 1, 3}));
}

TEST_F(Fairness, WithNoQueueOneMayWaitBehindAKeyThatAsksForMore) {
  settings.queue.size = 0;
  ask_from({1, 2, 1, 2, 3});
  EXPECT_EQ(order_of_service(), (std::vector{0, 3}));
}

TEST_F(Fairness, WithNoQueueOneMayWaitBehindAKeyThatHasASlotToSpare) {
  settings.slots = 2;
  settings.queue.size = 0;
  ask_from({1, 1, 2, 3});
  EXPECT_EQ(requests[3].state(), State::queue_full);
  now += 1s;
  EXPECT_EQ(key_to_give_way(), 1);
}

TEST_F(Fairness, TheKeyWithMostSlotsYieldsItsTurn) {
  settings.slots = 3;
  ask_from({1, 1, 1, 1, 2, 2, 2});
  now += 1s;
  finish(requests[0]);
  for (const size_t index : {4, 5, 6}) {
    ASSERT_EQ(requests[index].state(), State::granted);
    finish(requests[index]);
  }
  EXPECT_EQ(requests[3].state(), State::granted);
}

TEST_F(Fairness, TheKeyWithMostSlotsGivesOneUpAfterHalfTheTimeout) {
  settings.slots = 3;
  ask_from({1, 1, 1, 1});
  now += 1s;
  EXPECT_EQ(key_to_give_way(), std::nullopt);
  ask_from({2, 2});
  now += 999ms;
  EXPECT_EQ(key_to_give_way(), std::nullopt);
  now += 1ms;
  EXPECT_EQ(key_to_give_way(), 1);
  finish(requests[0]);
  EXPECT_EQ(requests[4].state(), State::granted);
  now += 1s;
  EXPECT_EQ(key_to_give_way(), std::nullopt);
}

TEST_F(Fairness, NoSlotIsReclaimedAmongEqualsOrForItsOwnKey) {
  settings.slots = 4;
  ask_from({1, 1, 2, 2, 3});
  now += 1s;
  EXPECT_EQ(key_to_give_way(), std::nullopt);
  requests.clear();
  settings.queue.order = config::QueueOrder::fifo;
  ask_from({1, 1, 1, 1, 1, 2});
  now += 1s;
  EXPECT_EQ(key_to_give_way(), std::nullopt);
  finish(requests[4]);
  EXPECT_EQ(key_to_give_way(), 1);
}

TEST(Tally, AgreesWithAMapUpToItsCapacityAndPastIt) {
  const auto tally = std::make_unique<Tally>();
  std::mt19937 random(1);
  std::map<FairKey, uint32_t> counts;
  std::vector<std::pair<FairKey, Tally::Index>> added;
  for (int step = 0; step < 24000; ++step) {
    if (added.empty() || random() % 100 < (step < 12000 ? 80 : 20)) {
      const auto key = static_cast<FairKey>(random() % (step % 2 == 0 ? 20 : 20000));
      const Tally::Index index = added.emplace_back(key, tally->add(key)).second;
      ASSERT_EQ(index == Tally::kOverflow, !counts.contains(key) && counts.size() == Tally::kMostKeys);
      ASSERT_EQ(tally->count_at(tally->find(key)), index == Tally::kOverflow ? 0 : ++counts[key]);
    } else {
      std::swap(added[random() % added.size()], added.back());
      const auto [key, index] = added.back();
      added.pop_back();
      tally->subtract(index);
      if (index != Tally::kOverflow && --counts[key] == 0) counts.erase(key);
    }
    ASSERT_EQ(tally->total(), added.size());
    ASSERT_EQ(tally->keys(), counts.size());
    ASSERT_TRUE(step != 11999 || tally->count_at(Tally::kOverflow) > 0);
    if (step % 50 != 0 || counts.empty()) continue;
    ASSERT_EQ(tally->count_at(tally->largest()),
              std::ranges::max_element(counts, {}, [](auto& one) { return one.second; })->second);
  }
}

}  // namespace
}  // namespace proxyd::balance
