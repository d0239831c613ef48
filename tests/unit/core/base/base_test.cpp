#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <random>

#include "core/base/arena.h"
#include "core/base/chain.h"
#include "core/base/timer_wheel.h"

namespace proxyd {
namespace {

// Spread evenly over orders of magnitude, below 2 to the `bits`.
uint64_t any_scale(std::mt19937_64& random, unsigned bits) {
  return random() % (uint64_t{2} << random() % bits);
}

TEST(Slice, CopiesShareABlockAndNeverOverwriteEachOther) {
  {
    Slice first = Slice::copy_of("abc");
    Slice second = first;
    EXPECT_EQ(first.view().data(), second.view().data());
    first.append("d");
    second.append("X");
    second.append(second.view());
    EXPECT_EQ(first.take_front(3).view(), "abc");
    EXPECT_EQ(first.view(), "d");
    EXPECT_EQ(second.view(), "abcXabcX");
  }
  EXPECT_EQ(block_bytes_in_use(), 0U);
}

TEST(Slice, ShrinkingLetsGoOfALargeBlock) {
  Slice slice = Slice::with_room(kBulkSize);
  slice.append("few");
  EXPECT_TRUE(slice.is_sparse());
  slice.shrink_to_fit();
  EXPECT_EQ(slice.view(), "few");
  EXPECT_LT(block_bytes_in_use(), kKiB);
}

TEST(Chain, BehavesLikeAStringUnderRandomOperations) {
  std::mt19937_64 random(1);
  Chain chain;
  std::string model;
  for (int step = 0; step < 4000; ++step) {
    const size_t size = any_scale(random, 15);
    const std::string text = std::to_string(step) + std::string(size, static_cast<char>('a' + step % 26));
    const uint64_t choice = random() % 6;
    if (choice == 0) chain.append(text);
    if (choice == 1) chain.append(Slice::copy_of(text));
    if (choice == 2) chain.link(Slice::copy_of(text));
    if (choice <= 2) model += text;
    if (choice == 3) chain.drop_front(std::min(size * 4, model.size()));
    if (choice == 4) {
      ASSERT_TRUE(model.starts_with(chain.take_front(size).view()));
    }
    if (choice == 3 || choice == 4) model.erase(0, model.size() - chain.size());
    if (choice == 5 && size < model.size()) {
      const Slice part = chain.slice_at(size, 100);
      ASSERT_FALSE(part.empty());
      ASSERT_EQ(part.view(), model.substr(size, part.size()));
    }
    ASSERT_TRUE(chain.to_string() == model && chain.size() == model.size()) << step;
  }
  chain.clear();
  EXPECT_EQ(block_bytes_in_use(), 0U);
}

TEST(Arena, KeepsEverythingAlignedAndIntactAsItGrows) {
  InlineArena<64> arena;
  EXPECT_EQ(arena.join({"a", "", "bc"}), "abc");
  EXPECT_EQ(block_bytes_in_use(), 0U);
  std::vector<std::string_view> copies;
  for (size_t size = 1; size < 5000; size += 97)
    copies.push_back(arena.copy(std::string(size, static_cast<char>(size))));
  for (const std::string_view copy : copies) {
    EXPECT_EQ(copy, std::string(copy.size(), static_cast<char>(copy.size())));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.data()) % alignof(void*), 0U);
  }
}

TEST(List, MembersMoveBetweenListsAndLeaveWhenDestroyed) {
  struct Member : ListNode<> {};
  List<Member> from;
  List<Member> to;
  Member first;
  Member second;
  {
    Member passing;
    for (Member* member : {&first, &passing, &second}) from.push_back(*member);
    to.push_back(second);
  }
  to.take_all(from);
  EXPECT_TRUE(from.empty());
  EXPECT_EQ(to.pop_front(), &second);
  EXPECT_EQ(to.pop_front(), &first);
  EXPECT_EQ(to.pop_front(), nullptr);
}

TEST(TimerWheel, AgreesWithAPlainTableUnderRandomOperations) {
  using std::chrono::milliseconds;
  std::mt19937_64 random(2);
  Instant now(milliseconds(123'456));
  TimerWheel wheel(now);
  std::deque<Timer> timers;
  for (int count = 0; count < 50; ++count) timers.emplace_back(Callback());
  std::map<const Timer*, Instant> model;
  for (int step = 0; step < 20'000; ++step) {
    Timer& timer = timers[random() % timers.size()];
    if (random() % 8 == 0) {
      timer.cancel();
      model.erase(&timer);
    } else {
      wheel.arm(timer, model[&timer] = now + milliseconds(1 + any_scale(random, 32)));
    }
    const std::optional<Instant> wake = wheel.next_wake();
    for (const auto& entry : model) ASSERT_TRUE(wake && *wake <= entry.second) << step;
    now += milliseconds(any_scale(random, 22));
    while (const Timer* due = wheel.pop_due(now)) {
      ASSERT_LE(model.at(due), now) << step;
      model.erase(due);
    }
    for (const auto& entry : model) ASSERT_TRUE(entry.second > now) << step;
  }
}

TEST(TimerWheel, ATimerArmedInThePastWaitsForALaterTime) {
  const Instant now(std::chrono::seconds(5));
  TimerWheel wheel(now);
  Timer timer{Callback()};
  wheel.arm(timer, Instant());
  EXPECT_EQ(wheel.pop_due(now), nullptr);
  EXPECT_EQ(wheel.pop_due(now + std::chrono::milliseconds(1)), &timer);
}

}  // namespace
}  // namespace proxyd
