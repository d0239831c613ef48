// Simulates load on a fake clock, and checks which clients are answered and how soon.

#include <map>
#include <random>

#include "services/balance/support.h"

namespace proxyd::balance {
namespace {

constexpr uint32_t kOwnAddresses = 1000000;

// Clients of one kind. Either they arrive at a rate, or a fixed number each ask again when answered.
struct Group {
  size_t lost() const { return left + refused + timed_out; }
  Duration quantile(double share) {
    std::ranges::sort(times);
    return times.at(static_cast<size_t>(share * static_cast<double>(times.size() - 1)));
  }

  double rate = 0;
  size_t callers = 0;
  Duration patience = kForever;
  Duration patience_spread{};
  FairKey first_address = 1;
  uint32_t addresses = 1;

  uint32_t asked = 0;
  size_t active = 0;
  double due = 0;
  std::vector<Duration> times;  // of the answers that came in time
  size_t left = 0;
  size_t refused = 0;
  size_t timed_out = 0;
};

struct Load : testing::Test, Scene {
  struct Caller {
    void decided() { load->checks.emplace(load->now, this); }

    Load* load = nullptr;
    Group* group = nullptr;  // null once its client has its answer, or has left
    Instant began;
    Instant leaves_at;
    std::optional<Instant> ends_at;
    SlotHandle handle{Callback::to<&Caller::decided>(this)};
  };

  Load() {
    settings.slots = config::Slots::fixed(8);
    settings.queue = {.size = 1024, .timeout = 10s, .order = config::QueueOrder::adaptive};
  }

  Group& add(const Group& group) { return groups.emplace_back(group); }
  double capacity() const { return settings.slots.max / std::chrono::duration<double>(service).count(); }

  // Returns the answers that came in time, as a share of capacity.
  double run(Duration length) {
    configure();
    answers = 0;
    for (const Instant end = now + length; now < end; now += tick) {
      for (Group& group : groups) send(group);
      while (!checks.empty() && checks.begin()->first <= now) check(checks.extract(checks.begin()).mapped());
      shared().poll(now);
      if (now.time_since_epoch() % 100ms == 0ms && stats().newest_first) was_newest_first = true;
    }
    return static_cast<double>(answers) / (capacity() * std::chrono::duration<double>(length).count());
  }

  void send(Group& group) {
    group.due += group.rate * std::chrono::duration<double>(tick).count();
    const auto arrivals = static_cast<int>(group.due);
    group.due -= arrivals;
    for (int count = 0; count < arrivals; ++count) ask_for(group);
    for (size_t busy = group.active; busy < group.callers; ++busy) ask_for(group);
  }

  void ask_for(Group& group) {
    Caller& caller = callers.emplace_back();
    caller.load = this;
    caller.group = &group;
    caller.began = now;
    caller.leaves_at = now + group.patience + group.patience_spread * (random() % 100) / 100;
    ++group.active;
    const FairKey key = group.first_address + group.asked++ % group.addresses;
    shared().request(caller.handle, {.fair_key = key}, now);
    for (const Instant time : {now, caller.leaves_at, now + settings.queue.timeout})
      checks.emplace(time, &caller);
  }

  // As a Call does: a request at a server keeps its slot though its client leaves.
  void check(Caller* caller) {
    const State state = caller->handle.state();
    if (state == State::granted && !caller->ends_at) {
      caller->ends_at = now - tick + service;  // the grant was made in the tick before
      checks.emplace(*caller->ends_at, caller);
    }
    if (state == State::granted && now >= *caller->ends_at) {
      if (Group* group = finish_with(*caller)) {
        group->times.push_back(now - caller->began);
        ++answers;
      }
      caller->handle.release(now);
    }
    if (caller->group == nullptr) return;
    if (state == State::queue_full || state == State::evicted) {
      ++finish_with(*caller)->refused;
    } else if (now >= caller->leaves_at) {
      ++finish_with(*caller)->left;
      caller->handle.note_departure(now);
    } else if (state == State::waiting && now >= caller->began + settings.queue.timeout) {
      ++finish_with(*caller)->timed_out;
      caller->handle.note_timeout(now);
    }
    if (caller->group == nullptr && state != State::granted) caller->handle.release(now);
  }

  static Group* finish_with(Caller& caller) {
    if (caller.group != nullptr) --caller.group->active;
    return std::exchange(caller.group, nullptr);
  }

  Duration service = 100ms;
  Duration tick = 5ms;
  std::mt19937 random{1};
  std::deque<Group> groups;
  std::deque<Caller> callers;
  std::multimap<Instant, Caller*> checks;
  size_t answers = 0;
  bool was_newest_first = false;
};

struct Overload : Load, testing::WithParamInterface<std::tuple<double, uint32_t>> {};

TEST_P(Overload, CapacityIsAnsweredInTimeAndSoon) {
  const auto [factor, addresses] = GetParam();
  Group& crowd = add({.rate = factor * capacity(), .patience = 1s, .addresses = addresses});
  EXPECT_GE(run(12s), 0.93);
  EXPECT_LT(crowd.quantile(0.5), 3 * service);
}

INSTANTIATE_TEST_SUITE_P(Factors, Overload,
                         testing::Combine(testing::Values(4, 10),
                                          testing::Values(1, 8, 60, 250, kOwnAddresses)));

struct MildOverload : Overload {};

TEST_P(MildOverload, CapacityIsAnsweredInTime) {
  const auto [factor, addresses] = GetParam();
  add({.rate = factor * capacity(), .patience = 1s, .addresses = addresses});
  EXPECT_GE(run(30s), 0.9);
}

INSTANTIATE_TEST_SUITE_P(Factors, MildOverload,
                         testing::Combine(testing::Values(1.1, 1.5, 2), testing::Values(1, kOwnAddresses)));

TEST_F(Load, ClientsThatLeaveOnlyAfterTheirGrantAreNoticed) {
  settings.queue.size = 76;
  Group& crowd = add({.rate = 4 * capacity(), .patience = 1s});
  EXPECT_GE(run(12s), 0.9);
  EXPECT_LT(crowd.quantile(0.5), 3 * service);
}

TEST_F(Load, ClientsOfEveryPatienceAreAnsweredInTime) {
  Group& crowd = add({.rate = 4 * capacity(), .patience = 500ms, .patience_spread = 2s});
  EXPECT_GE(run(12s), 0.9);
  EXPECT_LT(crowd.quantile(0.5), 3 * service);
}

struct TwoPatiences : Load, testing::WithParamInterface<std::tuple<uint32_t, double>> {};

TEST_P(TwoPatiences, ClientsThatLeaveLateAreNotTakenForClientsThatStay) {
  const auto [addresses, share] = GetParam();
  add({.rate = (1 - share) * 10 * capacity(), .patience = 500ms, .addresses = addresses});
  for (const Duration patience : {1700ms, 2000ms}) {
    add({.rate = share * 5 * capacity(),
         .patience = patience,
         .first_address = addresses,
         .addresses = addresses});
  }
  EXPECT_GE(run(20s), 0.9);
}

INSTANTIATE_TEST_SUITE_P(Shares, TwoPatiences,
                         testing::Combine(testing::Values(1, kOwnAddresses),
                                          testing::Values(0.03, 0.08, 0.125, 0.25)));

struct ShortFlows : Load, testing::WithParamInterface<uint32_t> {};

TEST_P(ShortFlows, CapacityIsAnsweredInTime) {
  for (const auto& [slots, time, patience] :
       {std::tuple(2, 200ms, 1000ms), {2, 200ms, 600ms}, {4, 100ms, 250ms}}) {
    settings.slots = config::Slots::fixed(slots);
    service = time;
    Group& crowd = add({.rate = 4 * capacity(), .patience = patience, .addresses = GetParam()});
    EXPECT_GE(run(30s), 0.9) << "with a patience of " << patience.count() << " ms";
    crowd.rate = 0;
    run(3s);
  }
}

INSTANTIATE_TEST_SUITE_P(Addresses, ShortFlows, testing::Values(1, 3, 5, 8, 9, 12, 20));

TEST_F(Load, ALongFlowAmongManyShortOnesIsServedInTime) {
  Group& shared = add({.callers = 100});
  Group& others = add({.callers = 60, .first_address = 2, .addresses = kOwnAddresses});
  run(30s);
  EXPECT_EQ(shared.lost() + others.lost(), 0);
  EXPECT_LT(others.quantile(1), 2s);
}

TEST_F(Load, MoreAddressesThanFlowsAreAnsweredInTime) {
  settings.queue.size = config::kLongestQueue;
  add({.rate = 3000, .patience = 1s, .addresses = kOwnAddresses});
  EXPECT_GE(run(4s), 0.9);
  EXPECT_GT(stats().waiting, KeyCounts::kMostKeys);
}

// From one address, and from an address each.
struct Patient : Load, testing::WithParamInterface<uint32_t> {
  Group& add_callers(size_t count) { return add({.callers = count, .addresses = GetParam()}); }
  Group& add_crowd(Duration patience, uint32_t addresses) {
    return add(
        {.rate = 4 * capacity(), .patience = patience, .first_address = addresses, .addresses = addresses});
  }
};

INSTANTIATE_TEST_SUITE_P(Addresses, Patient, testing::Values(1, kOwnAddresses));

TEST_P(Patient, FewCallersAreAllAnsweredSoon) {
  service = 10ms;
  Group& few = add_callers(32);
  run(3s);
  EXPECT_EQ(few.lost(), 0);
  EXPECT_LT(few.quantile(1), 100ms);
  EXPECT_FALSE(was_newest_first);
}

TEST_P(Patient, HundredsWaitForSecondsInOrder) {
  Group& many = add_callers(700);
  run(30s);
  EXPECT_EQ(many.lost(), 0);
  EXPECT_FALSE(was_newest_first);
}

TEST_P(Patient, ABurstIsServedInOrderAsFarAsItFits) {
  Group& burst = add_callers(1200);
  run(tick);
  burst.callers = 0;
  run(11s);
  EXPECT_EQ(burst.refused, 1200 - 1024 - 8);
  EXPECT_GE(burst.times.size(), 800);
  const auto is_answered = [](const Caller& caller) { return caller.ends_at.has_value(); };
  EXPECT_TRUE(std::ranges::is_partitioned(callers, is_answered));
}

TEST_P(Patient, RefusalsStarveNobodyWhoHasAPlace) {
  settings.queue.size = 100;
  Group& many = add_callers(120);
  run(12s);
  EXPECT_EQ(many.timed_out, 0);
  EXPECT_FALSE(was_newest_first);
}

TEST_P(Patient, AnOccasionalDepartureChangesNothing) {
  Group& many = add_callers(300);
  add({.rate = 4, .patience = 1s, .addresses = GetParam()});
  run(20s);
  EXPECT_EQ(many.lost(), 0);
  EXPECT_FALSE(was_newest_first);
}

TEST_P(Patient, AddressesThatLeaveOnPurposeReorderOnlyThemselves) {
  Group& few = add_callers(32);
  add({.rate = 160, .patience = 3s, .first_address = kOwnAddresses, .addresses = 2});
  run(12s);
  EXPECT_EQ(few.lost(), 0);
  EXPECT_LT(few.quantile(1), 1500ms);
}

TEST_P(Patient, CallersOutlastAnOverload) {
  for (const uint32_t addresses : {1U, kOwnAddresses}) {
    Group& crowd = add_crowd(1s, addresses);
    run(3s);
    Group& few = add_callers(32);
    EXPECT_GE(run(12s), 0.93);
    EXPECT_EQ(few.lost(), 0);
    EXPECT_LT(few.quantile(1), 2500ms);
    crowd.rate = 0;
    few.callers = 0;
    run(2s);
  }
}

TEST_P(Patient, CallersOutlastClientsThatLeaveJustBeforeTheTimeout) {
  settings.queue.timeout = 2s;
  add_crowd(1700ms, GetParam());
  run(3s);
  Group& few = add_callers(8);
  run(12s);
  EXPECT_EQ(few.lost(), 0);
}

TEST_P(Patient, HundredsOutlastAnOverload) {
  add_crowd(1s, GetParam());
  run(3s);
  Group& many = add_callers(400);
  run(25s);
  EXPECT_EQ(many.lost(), 0);
}

TEST_P(Patient, OrderComesBackAfterAnOverload) {
  Group& crowd = add_crowd(1s, GetParam());
  Group& few = add_callers(32);
  run(5s);
  crowd.rate = 0;
  run(4s);
  few.times.clear();
  was_newest_first = false;
  run(5s);
  EXPECT_EQ(few.lost(), 0);
  EXPECT_LT(few.quantile(1), 500ms);
  EXPECT_FALSE(was_newest_first);
}

// Served in order, clients wait half of their patience. Newest first starves some, causing departures.
TEST_P(Patient, DeparturesCausedByNewestFirstDoNotProlongIt) {
  Group& crowd = add_crowd(1s, GetParam());
  Group& few = add({.callers = 48, .patience = 1s, .addresses = GetParam()});
  run(5s);
  crowd.rate = 0;
  run(8s);
  const size_t lost = few.lost();
  run(10s);
  EXPECT_EQ(few.lost(), lost);
}

TEST_P(Patient, TimeoutsTurnTheOrderOnlyWhileTheBacklogIsTooLong) {
  settings.queue.timeout = 2s;
  Group& crowd = add_crowd(kForever, GetParam());
  run(12s);
  EXPECT_LT(crowd.quantile(0.5), 3 * service);
  crowd.rate = 0;
  Group& many = add_callers(120);
  run(5s);
  const size_t lost = many.lost();
  was_newest_first = false;
  run(10s);
  EXPECT_EQ(many.lost(), lost);
  EXPECT_FALSE(was_newest_first);
}

struct Greedy : Load, testing::WithParamInterface<std::tuple<uint32_t, uint32_t>> {};

TEST_P(Greedy, AnAddressAtItsLimitLeavesAnotherServed) {
  settings.slots = config::Slots::fixed(std::get<0>(GetParam()));
  settings.queue.size = std::get<1>(GetParam());
  tick = 25ms;
  add({.callers = 512});
  run(tick);
  Group& other = add({.rate = 2, .patience = 1s, .first_address = 2});
  run(1500ms);
  EXPECT_EQ(other.lost(), 0);
  EXPECT_GE(other.times.size(), 2);
}

INSTANTIATE_TEST_SUITE_P(Sizes, Greedy,
                         testing::Combine(testing::Values(1, 8), testing::Values(0, 1, 48, 1024)));

TEST_F(Load, AFloodLeavesACrowdOfOthersMostOfTheCapacity) {
  Group& crowd =
      add({.rate = 4 * capacity(), .patience = 1s, .first_address = 2, .addresses = kOwnAddresses});
  add({.callers = 32, .patience = 50ms});
  run(12s);
  EXPECT_GT(crowd.times.size(), 0.8 * 12 * capacity());
}

}  // namespace
}  // namespace proxyd::balance
