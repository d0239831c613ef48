// The parts of `slots: auto` that tell requests that are stuck behind slow ones from the slow ones.

#include <gtest/gtest.h>

#include "services/balance/sizing/quick_targets.h"
#include "services/balance/sizing/stuck_watch.h"
#include "services/balance/sizing/target_key.h"
#include "services/balance/sizing/thread_count.h"

namespace proxyd::balance {
namespace {

using namespace std::chrono_literals;

constexpr Instant kStart = Instant() + 1h;

TEST(TargetKey, IgnoresIdsAndTimes) {
  const auto key = [](std::string_view target) { return target_key_of("GET", target); };
  EXPECT_EQ(key("/users/1234/posts?t=1767225600"), key("/users/987/posts?t=1767225601"));
  EXPECT_EQ(key("/files/3f2a9c1e-77b0-4d1a.png"), key("/files/0b9d44aa-1c2e-8f00.png"));
  EXPECT_NE(key("/users/1234/posts"), key("/users/1234/export"));
  EXPECT_NE(key("/v1/report"), key("/v2/report"));
  EXPECT_NE(key("/index.php?page=home"), key("/index.php?page=search"));
  EXPECT_NE(key("/orders"), target_key_of("POST", "/orders"));
}

TEST(QuickTargets, ATargetMustComeTwiceAndIsThenSafeFromRareOnes) {
  QuickTargets targets{};
  targets.note_quick_answer(7, kStart);
  EXPECT_FALSE(targets.contains(7, kStart));
  targets.note_quick_answer(7, kStart);
  for (TargetKey rare = 8; rare < 2000; ++rare) targets.note_quick_answer(rare, kStart);
  EXPECT_TRUE(targets.contains(7, kStart + 9s));
  EXPECT_FALSE(targets.contains(7 + 128, kStart));
  EXPECT_FALSE(targets.contains(7, kStart + 10s));
}

TEST(QuickTargets, AnErraticTargetIsNotQuickForAMinute) {
  QuickTargets targets{};
  const auto is_quick_after_two_answers = [&](Instant now) {
    targets.note_quick_answer(7, now);
    targets.note_quick_answer(7, now);
    return targets.contains(7, now);
  };
  ASSERT_TRUE(is_quick_after_two_answers(kStart));
  targets.note_erratic(7, kStart);
  EXPECT_FALSE(is_quick_after_two_answers(kStart + 59s));
  EXPECT_TRUE(is_quick_after_two_answers(kStart + 60s));
}

struct Runs : testing::Test {
  StuckWatch::Verdict end_after(Duration gap, bool has_quick_target, Duration stay = 1s) {
    now += gap;
    return watch.note_end(has_quick_target, client, stay, 80ms, now);
  }
  void slow_one_frees_stuck_ones() {
    end_after(1s, /*has_quick_target=*/false);
    for (int stuck = 0; stuck < 5; ++stuck)
      EXPECT_EQ(end_after(5ms, /*has_quick_target=*/true), StuckWatch::Verdict::none);
  }

  StuckWatch watch{};
  FairKey client = 1;
  Instant now = kStart;
};

TEST_F(Runs, TwoThatSlowTargetsLeadAreProofForAWhile) {
  slow_one_frees_stuck_ones();
  EXPECT_FALSE(watch.has_proof(now));
  slow_one_frees_stuck_ones();
  EXPECT_TRUE(watch.has_proof(now));
  EXPECT_FALSE(watch.has_proof(now + 10s));
}

TEST_F(Runs, OneThatAQuickTargetLeadsEndsTheProof) {
  slow_one_frees_stuck_ones();
  slow_one_frees_stuck_ones();
  EXPECT_EQ(end_after(1s, /*has_quick_target=*/true, 100ms), StuckWatch::Verdict::none) << "a short wait";
  EXPECT_TRUE(watch.has_proof(now));
  EXPECT_EQ(end_after(1s, /*has_quick_target=*/true), StuckWatch::Verdict::slow_itself);
  EXPECT_FALSE(watch.has_proof(now));
}

TEST_F(Runs, ManyAreNeededOnceAQuickTargetHasLedOne) {
  end_after(1s, /*has_quick_target=*/true);
  for (int run = 0; run < 15; ++run) slow_one_frees_stuck_ones();
  EXPECT_FALSE(watch.has_proof(now));
  slow_one_frees_stuck_ones();
  EXPECT_TRUE(watch.has_proof(now));
}

TEST_F(Runs, ThoseOfOneClientAreNoProofWhileOthersAreSpared) {
  slow_one_frees_stuck_ones();
  slow_one_frees_stuck_ones();
  watch.note_quick_answer(1, now);
  EXPECT_TRUE(watch.has_proof(now));
  watch.note_quick_answer(2, now);
  EXPECT_FALSE(watch.has_proof(now));
  watch.note_quick_answer(1, now);
  EXPECT_FALSE(watch.has_proof(now));
  client = 2;
  slow_one_frees_stuck_ones();
  EXPECT_TRUE(watch.has_proof(now));
}

TEST_F(Runs, ThoseAtAServerWithThreadsToSpareAreNoProof) {
  for (int run = 0; run < 4; ++run) {
    watch.note_ease(now + 990ms);
    slow_one_frees_stuck_ones();
  }
  EXPECT_FALSE(watch.has_proof(now));
}

ThreadCount after_grants(int quick_in_ten) {
  ThreadCount count{};
  for (int grant = 0; grant < 60; ++grant) count.note_grant(grant % 10 < quick_in_ten);
  return count;
}

TEST(ThreadCount, TakesStuckRequestsForQuickTargetsAsASampleOfAll) {
  ThreadCount count = after_grants(5);
  count.note_late(100, 30, kStart);
  EXPECT_NEAR(count.working().value_or(0), 40, 1);
  EXPECT_TRUE(count.has_many_stuck());
}

TEST(ThreadCount, AddsTheThreadsOfQuickRequests) {
  ThreadCount count = after_grants(10);
  for (Instant now = kStart; now < kStart + 5s; now += 1ms) count.note_answer(200ms, now);
  count.note_late(15, 5, kStart + 5s);
  EXPECT_NEAR(count.working().value_or(0), 10 + 200, 2);
  EXPECT_FALSE(count.has_many_stuck());
}

TEST(ThreadCount, HasNoneFromASmallSampleOrWithoutSlowRequests) {
  ThreadCount few = after_grants(1);
  few.note_late(100, 3, kStart);
  EXPECT_EQ(few.working(), std::nullopt);
  ThreadCount only_quick = after_grants(10);
  only_quick.note_late(100, 99, kStart);
  EXPECT_EQ(only_quick.working(), std::nullopt);
}

}  // namespace
}  // namespace proxyd::balance
