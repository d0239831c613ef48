#include <gtest/gtest.h>

#include <array>
#include <random>
#include <span>

#include "core/base/fair_queue.h"

namespace proxyd {
namespace {

struct Letter : Waiter {
  char name = 0;
};

std::string drain(FairQueue<Letter>& queue) {
  std::string order;
  while (const Letter* letter = queue.pop()) order += letter->name;
  return order;
}

// Capitals, small letters and digits are three clients.
void push_all(FairQueue<Letter>& queue, std::span<Letter> letters, std::string_view names) {
  for (size_t i = 0; i < names.size(); ++i) {
    letters[i].name = names[i];
    queue.push(letters[i], names[i] / 32);
  }
}

TEST(FairQueue, ClientsTakeTurnsAndEachKeepsItsOrder) {
  FairQueue<Letter> queue;
  std::array<Letter, 7> letters;
  push_all(queue, letters, "abcdAB1");
  EXPECT_EQ(queue.longest(), 4);
  EXPECT_EQ(queue.last_of_longest()->name, 'd');
  EXPECT_EQ(drain(queue), "aA1bBcd");
  EXPECT_EQ(queue.last_of_longest(), nullptr);
}

TEST(FairQueue, AClientKeepsItsTurnWhenItsFirstMemberLeaves) {
  FairQueue<Letter> queue;
  std::array<Letter, 4> letters;
  push_all(queue, letters, "abAB");
  letters[0].leave_queue();
  queue.push(letters[2], 'A' / 32);
  EXPECT_EQ(drain(queue), "bAB");
}

TEST(FairQueue, EitherTheQueueOrItsMembersMayGoFirst) {
  Letter survivor;
  {
    FairQueue<Letter> queue;
    queue.push(survivor, 1);
    {
      Letter brief;
      queue.push(brief, 2);
    }
    EXPECT_EQ(queue.size(), 1);
  }
  EXPECT_FALSE(survivor.is_queued());
}

TEST(UsageTracker, AgreesWithAPlainSumThroughRandomChanges) {
  UsageTracker usage;
  std::array<UsageEntry, 60> all;
  std::array<ClientKey, 60> keys{};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat
  for (int step = 0; step < 5000; ++step) {
    const size_t index = random() % all.size();
    if (random() % 4 == 0) keys[index] = random() % 25;
    usage.set(all[index], keys[index], random() % 3 == 0 ? 0 : random() % 1000);
    std::map<ClientKey, uint64_t> sums;
    uint64_t total = 0;
    uint64_t most = 0;
    for (size_t i = 0; i < all.size(); ++i) {
      total += all[i].amount();
      most = std::max(most, sums[keys[i]] += all[i].amount());
    }
    ASSERT_EQ(usage.total(), total);
    ASSERT_EQ(usage.largest() != nullptr ? usage.largest()->amount() : 0, most);
    ASSERT_EQ(usage.held_by(keys[index]), sums[keys[index]]);
  }
}

}  // namespace
}  // namespace proxyd
