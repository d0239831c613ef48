// The rules that must hold exactly with `slots: auto`. The simulation judges the estimate.

#include "services/balance/sizing/latency_profile.h"
#include "services/balance/support.h"

namespace proxyd::balance {
namespace {

struct AutomaticSlots : testing::Test, Scene {
  AutomaticSlots() {
    settings.slots = {.min = 1, .max = 40, .is_auto = true};
    settings.queue = {.size = 100, .timeout = 10s};
  }

  void ask_many(size_t count) {
    for (size_t request = 0; request < count; ++request) ask();
  }
  void wait(Duration time) {
    for (const Instant end = now + time; now < end; now += 20ms) poll();
  }
  void answer_one() {
    Request& request = ask();
    ASSERT_EQ(request.state(), State::granted);
    now += 10ms;
    request.handle.note_result(SlotUse::Result::answered);
    finish(request);
  }
};

TEST_F(AutomaticSlots, ASilentServerGetsMoreUpToTheMaximum) {
  configure();
  ask_many(60);
  EXPECT_EQ(stats().in_use, 8);
  wait(2s);
  EXPECT_EQ(stats().in_use, 40);
  EXPECT_EQ(stats().waiting, 20);
  EXPECT_FALSE(requests.back().handle.ask_for_late_grant(now));
  EXPECT_EQ(server(1).capacity, std::nullopt);
}

TEST_F(AutomaticSlots, RequestsThatTheServerMightYetTakeWaitBeyondTheQueue) {
  settings.queue.size = 2;
  configure();
  ask_many(42);
  EXPECT_EQ(stats().waiting, 34);
  EXPECT_EQ(ask().state(), State::queue_full);
}

TEST_F(AutomaticSlots, AWaitThatTimesOutEndsInASlotWhileNothingShowsSaturation) {
  configure();
  ask_many(9);
  ASSERT_TRUE(requests.back().handle.ask_for_late_grant(now));
  poll();
  EXPECT_EQ(requests.back().state(), State::granted);
}

TEST_F(AutomaticSlots, OvertakenRequestsLeaveTheLimitToOthers) {
  configure();
  ask_many(6);
  now += 1s;
  answer_one();
  EXPECT_EQ(server(1).slots, 8 + 6);
  for (Request& request : requests) finish(request);
  EXPECT_EQ(server(1).slots, 8);
}

struct SilentServer : AutomaticSlots {
  // One request is parked, and then the server answers nothing for a while.
  uint32_t slots_after_silence(bool ends_with_parked_request) {
    configure();
    Request& parked = ask();
    now += 1s;
    for (int answer = 0; answer < 4; ++answer) answer_one();
    std::vector<Request*> waiting;
    for (int request = 0; request < 60; ++request) waiting.push_back(&ask());
    wait(700ms);
    if (ends_with_parked_request) finish(parked);
    waiting.front()->handle.note_result(SlotUse::Result::answered);
    for (Request* request : waiting) finish(*request);
    answer_one();
    return *server(1).slots;
  }
};

TEST_F(SilentServer, GetsFewSlotsIfAParkedRequestHadItsThread) {
  EXPECT_LT(slots_after_silence(/*ends_with_parked_request=*/true), 8);
}

TEST_F(SilentServer, KeepsItsSlotsIfItOnlyPaused) {
  EXPECT_GT(slots_after_silence(/*ends_with_parked_request=*/false), 8);
}

struct WaveOfPolls : AutomaticSlots {
  // Returns a request for a quick target, which has waited for a while behind the polls.
  Request& ask_behind_polls() {
    configure();
    for (int answer = 0; answer < 20; ++answer) answer_one();
    for (int poll = 0; poll < 60; ++poll) ask({.target = 1});
    Request& quick = ask();
    wait(100ms);
    return quick;
  }
};

TEST_F(WaveOfPolls, ARequestForAQuickTargetGoesAhead) {
  Request& quick = ask_behind_polls();
  ASSERT_EQ(quick.state(), State::granted);
  EXPECT_GT(stats().waiting, 30);
}

TEST_F(WaveOfPolls, NoneGoesAheadInFifoOrder) {
  settings.queue.order = config::QueueOrder::fifo;
  EXPECT_EQ(ask_behind_polls().state(), State::waiting);
}

TEST_F(WaveOfPolls, NoneGoesBeyondTheMaximum) {
  settings.slots.max = 8;
  EXPECT_EQ(ask_behind_polls().state(), State::waiting);
}

TEST_F(AutomaticSlots, AnErrorOvertakesNothing) {
  configure();
  ask_many(6);
  now += 1s;
  visit();
  EXPECT_EQ(server(1).slots, 8);
}

TEST_F(AutomaticSlots, ASlowErrorCountsWhileNothingSucceeds) {
  configure();
  ask_many(6);
  now += 1s;
  Request& request = ask();
  now += 50ms;
  request.handle.note_result(SlotUse::Result::answered_with_error);
  finish(request);
  EXPECT_EQ(server(1).slots, 8 + 6);
}

TEST_F(AutomaticSlots, OnlyALateAnswerUnderPressureClosesItsConnection) {
  settings.slots.max = 8;
  configure();
  for (int answer = 0; answer < 50; ++answer) answer_one();
  Request& calm = ask();
  now += 30ms;
  EXPECT_FALSE(calm.handle.should_close_connection(now));
  ask_many(9);
  Request& prompt = requests[requests.size() - 3];
  ASSERT_EQ(prompt.state(), State::granted);
  EXPECT_FALSE(prompt.handle.should_close_connection(now));
  EXPECT_TRUE(calm.handle.should_close_connection(now));
  EXPECT_FALSE(calm.handle.should_close_connection(now + 1ms)) << "closes are spaced";
}

TEST_F(AutomaticSlots, RequestsInProgressOutlastEveryChangeOfTheSetting) {
  const config::Slots automatic = settings.slots;
  for (const config::Slots slots :
       {config::Slots::fixed(kUnlimited), automatic, config::Slots::fixed(9), automatic}) {
    settings.slots = slots;
    configure();
    ask_many(3);
  }
  poll();
  EXPECT_EQ(stats().in_use, 12);
  for (Request& request : requests) finish(request);
  EXPECT_EQ(stats().in_use, 0);
  EXPECT_EQ(server(1).slots, 8);
}

TEST_F(AutomaticSlots, ADeadWorkersRequestsAreForgottenAndTheOthersStayParked) {
  configure();
  ask_many(6);
  now += 1s;
  answer_one();
  Worker victim(master, 3);
  // It is never destroyed, like the handles of a dead worker.
  alignas(Request) std::array<std::byte, sizeof(Request)> bytes{};
  victim.shared->request((new (bytes.data()) Request)->handle, {}, now);
  ipc::unregister_worker(master.worker_table(), victim.local_worker.id());
  EXPECT_EQ(stats().in_use, 6);
  EXPECT_EQ(server(1).slots, 8 + 6);
}

LatencyProfile profile_of(size_t quick, size_t slow, Duration wait) {
  LatencySampler sampler{};
  for (size_t index = 0; index < quick + slow; ++index) sampler.add((index < quick ? 5ms : 2000ms) + wait);
  return sampler.profile(sampler.count());
}

TEST(LatencyProfile, ShowsAWaitButNotAChangeOfMix) {
  const LatencyProfile unloaded = profile_of(95, 5, 0ms);
  EXPECT_EQ(profile_of(75, 25, 0ms).excess_over(unloaded), 0ms);
  EXPECT_EQ(profile_of(75, 25, 30ms).excess_over(unloaded), 30ms);
}

}  // namespace
}  // namespace proxyd::balance
