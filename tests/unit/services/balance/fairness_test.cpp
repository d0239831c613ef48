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
  std::optional<FairKey> key_to_preempt() {
    const std::optional<ReclaimRequest> claim = shared().slot_to_reclaim(now);
    return claim && claim->servers.any() ? std::optional(claim->key) : std::nullopt;
  }
};

TEST_F(Fairness, KeysTakeTurnsWithinAPriority) {
  ask_from({1, 1, 1, 1, 2, 2, 3});
  ask({.priority = Priority::high, .fair_key = 1});
  EXPECT_EQ(order_of_service(), (std::vector{0, 7, 1, 4, 6, 2, 5, 3}));
}

TEST_F(Fairness, FifoStaysInOrderButEvictsFromTheLongestFlow) {
  settings.queue = {.size = 4, .order = config::QueueOrder::fifo};
  ask_from({1, 1, 1, 1, 1, 2, 1, 2, 3});
  EXPECT_EQ(requests[4].state(), State::evicted);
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

TEST_F(Fairness, AHigherPriorityEvictsFromTheLongestFlow) {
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
  settings.slots = config::Slots::fixed(2);
  settings.queue.size = 0;
  ask_from({1, 1, 2, 3});
  EXPECT_EQ(requests[3].state(), State::queue_full);
  now += 1s;
  EXPECT_EQ(key_to_preempt(), 1);
}

TEST_F(Fairness, TheKeyWithMostSlotsYieldsItsTurn) {
  settings.slots = config::Slots::fixed(3);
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
  settings.slots = config::Slots::fixed(3);
  ask_from({1, 1, 1, 1});
  now += 1s;
  EXPECT_EQ(key_to_preempt(), std::nullopt);
  ask_from({2, 2});
  now += 999ms;
  EXPECT_EQ(key_to_preempt(), std::nullopt);
  now += 1ms;
  EXPECT_EQ(key_to_preempt(), 1);
  finish(requests[0]);
  EXPECT_EQ(requests[4].state(), State::granted);
  now += 1s;
  EXPECT_EQ(key_to_preempt(), std::nullopt);
}

TEST_F(Fairness, NoSlotIsReclaimedAmongEqualsOrForItsOwnKey) {
  settings.slots = config::Slots::fixed(4);
  ask_from({1, 1, 2, 2, 3});
  now += 1s;
  EXPECT_EQ(key_to_preempt(), std::nullopt);
  requests.clear();
  settings.queue.order = config::QueueOrder::fifo;
  ask_from({1, 1, 1, 1, 1, 2});
  now += 1s;
  EXPECT_EQ(key_to_preempt(), std::nullopt);
  finish(requests[4]);
  EXPECT_EQ(key_to_preempt(), 1);
}

TEST(KeyCounts, AgreesWithAMapUpToItsCapacityAndPastIt) {
  const auto key_counts = std::make_unique<KeyCounts>();
  std::mt19937 random(1);
  std::map<FairKey, uint32_t> counts;
  std::vector<std::pair<FairKey, KeyCounts::Index>> added;
  for (int step = 0; step < 24000; ++step) {
    if (added.empty() || random() % 100 < (step < 12000 ? 80 : 20)) {
      const auto key = static_cast<FairKey>(random() % (step % 2 == 0 ? 20 : 20000));
      const KeyCounts::Index index = added.emplace_back(key, key_counts->add(key)).second;
      ASSERT_EQ(index == KeyCounts::kOverflow,
                !counts.contains(key) && counts.size() == KeyCounts::kMostKeys);
      ASSERT_EQ(key_counts->count_at(key_counts->find(key)),
                index == KeyCounts::kOverflow ? 0 : ++counts[key]);
    } else {
      std::swap(added[random() % added.size()], added.back());
      const auto [key, index] = added.back();
      added.pop_back();
      key_counts->subtract(index);
      if (index != KeyCounts::kOverflow && --counts[key] == 0) counts.erase(key);
    }
    ASSERT_EQ(key_counts->total(), added.size());
    ASSERT_EQ(key_counts->keys(), counts.size());
    ASSERT_TRUE(step != 11999 || key_counts->count_at(KeyCounts::kOverflow) > 0);
    if (step % 50 != 0 || counts.empty()) continue;
    ASSERT_EQ(key_counts->count_at(key_counts->largest()),
              std::ranges::max_element(counts, {}, [](auto& one) { return one.second; })->second);
  }
}

}  // namespace
}  // namespace proxyd::balance
