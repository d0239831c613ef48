#include <gtest/gtest.h>

#include <deque>
#include <list>
#include <random>

#include "core/base/text.h"
#include "services/fleet/message.h"
#include "services/fleet/rate_limiter.h"
#include "support/fake_clock_loop.h"
#include "support/fake_master.h"

namespace proxyd::fleet {
namespace {

using namespace std::chrono_literals;

// Daemons with real tables, limiters and pacers, and a channel that takes `delay` to carry a message.
class SimulatedFleet {
 public:
  SimulatedFleet(size_t size, Duration delay) : delay_(delay) {
    while (daemons_.size() < size) daemons_.emplace_back(*this);
  }

  bool admits(size_t daemon, const Limit& limit) {
    return daemons_[daemon].limiter.check(limit, *os::IpAddress::parse("192.0.2.1")) == 0s;
  }
  RateLimiter& limiter(size_t daemon) { return daemons_[daemon].limiter; }
  LinkStatus& status(size_t daemon) { return daemons_[daemon].outbox.status(); }
  size_t messages() const { return messages_; }

  void pass(Duration time) {
    for (const Instant end = loop_.now() + time; loop_.now() < end;) {
      loop_.advance(1ms);
      for (Daemon& daemon : daemons_) {
        if (daemon.outbox.has_charges()) daemon.pacer.request(daemon.outbox.has_urgent_charges());
      }
      loop_.turn({});
      for (; !channel_.empty() && channel_.front().first <= loop_.now(); channel_.pop_front()) {
        for (Daemon& daemon : daemons_) daemon.receive(channel_.front().second);
      }
    }
  }

 private:
  struct Daemon {
    explicit Daemon(SimulatedFleet& owner) : fleet(owner) {}

    void send() {
      Outbox::Charges charges = outbox.take_charges();
      ++fleet.messages_;
      fleet.channel_.emplace_back(fleet.loop_.now() + fleet.delay_,
                                  Message{.sender = outbox.daemon_id(),
                                          .age = fleet.loop_.now() - charges.oldest,
                                          .charges = std::move(charges.items)});
    }

    void receive(const Message& message) {
      if (message.sender != outbox.daemon_id())
        pay_for(message.charges, fleet.loop_.now() - message.age, addresses, worker);
    }

    SimulatedFleet& fleet;
    test::FakeMaster master;
    ipc::LocalWorker worker{master.segment, master.add_worker(0)};
    limits::AddressTable addresses{worker};
    Outbox outbox{worker};
    RateLimiter limiter{fleet.loop_, worker, addresses};
    Pacer pacer{fleet.loop_, Callback::to<&Daemon::send>(this)};
  };

  test::FakeClockLoop loop_;
  Duration delay_;
  std::deque<Daemon> daemons_;
  std::list<std::pair<Instant, Message>> channel_;
  size_t messages_ = 0;
};

struct Load {
  size_t daemons;
  Duration delay;
  uint32_t rate;  // a second
  uint32_t burst;
  double offered;      // as a multiple of the rate
  double first_share;  // of the load, which the first daemon gets besides its even part of the rest
};

// Returns how many requests were offered, and how many of them admitted. They come at a steady pace, each to
// a random daemon.
std::pair<double, double> offer(const Load& load, std::chrono::seconds time) {
  SimulatedFleet fleet(load.daemons, load.delay);
  const Limit limit("route", {load.rate, 1s}, load.burst);
  std::mt19937 random(load.daemons);
  size_t offered = 0;
  size_t admitted = 0;
  for (auto elapsed = 1ms; elapsed <= time; elapsed += 1ms) {
    const double due = load.offered * load.rate * std::chrono::duration<double>(elapsed).count();
    for (; offered < static_cast<size_t>(due); ++offered) {
      const bool is_first = std::bernoulli_distribution(load.first_share)(random);
      admitted += fleet.admits(is_first ? 0 : random() % load.daemons, limit) ? 1 : 0;
    }
    fleet.pass(1ms);
  }
  return {static_cast<double>(offered), static_cast<double>(admitted)};
}

TEST(FleetRates, HoldUnderEvenAndUnevenOverload) {
  constexpr auto kTime = 10s;
  for (const Load& load : std::initializer_list<Load>{{2, 1ms, 100, 20, 10, 0},
                                                      {3, 1ms, 100, 100, 50, 0},
                                                      {3, 1ms, 100, 1, 10, 0.9},
                                                      {3, 1ms, 100, 20, 10, 1},
                                                      {3, 20ms, 10, 10, 100, 0},
                                                      {5, 5ms, 5000, 500, 3, 0.5},
                                                      {20, 1ms, 100, 20, 20, 0},
                                                      {20, 10ms, 1000, 100, 5, 0.7}}) {
    const double due = load.rate * std::chrono::duration<double>(kTime).count() + load.burst;
    EXPECT_NEAR(offer(load, kTime).second / due, 1, 0.1)
        << load.daemons << " daemons, " << load.rate << "/s, burst " << load.burst;
  }
}

TEST(FleetRates, RefuseNothingBelowTheRate) {
  for (const Load& load : std::initializer_list<Load>{{3, 1ms, 100, 1, 0.9, 0},
                                                      {3, 1ms, 10000, 1, 0.9, 0},
                                                      {3, 5ms, 1000, 1000, 0.99, 0.8},
                                                      {20, 1ms, 1000, 10, 0.8, 0}}) {
    const auto [offered, admitted] = offer(load, 5s);
    EXPECT_EQ(admitted, offered) << load.daemons << " daemons, " << load.rate << "/s, burst " << load.burst;
  }
}

TEST(FleetRates, ASlowRateIsExactForAClientThatGoesRoundTheDaemons) {
  SimulatedFleet fleet(5, 0ms);
  const Limit limit("login", {5, 1min}, 3);
  const auto try_often = [&] {
    size_t admitted = 0;
    for (size_t attempt = 0; attempt < 20; ++attempt, fleet.pass(1ms))
      admitted += fleet.admits(attempt % 5, limit) ? 1 : 0;
    return admitted;
  };
  EXPECT_EQ(try_often(), 3U);
  fleet.pass(12s);
  EXPECT_EQ(try_often(), 1U);
}

TEST(FleetRates, TokensSpentTwiceAreRepaid) {
  SimulatedFleet fleet(4, 0ms);
  const Limit limit("route", {1, 1s}, 1);
  for (size_t daemon = 0; daemon < 4; ++daemon) EXPECT_TRUE(fleet.admits(daemon, limit));
  fleet.pass(3900ms);
  EXPECT_FALSE(fleet.admits(0, limit));
  fleet.pass(100ms);
  EXPECT_TRUE(fleet.admits(0, limit));
}

TEST(FleetRates, DebtIsCappedAndNeverOverflows) {
  const auto rate = limits::SharedRate::of({1, 1s}, 2);
  const Instant now(1h);
  Instant full_at;
  for (int count = 0; count < 4; ++count) limits::pay(full_at, {.interval = kForever, .tokens = 65535}, now);
  EXPECT_EQ(take_shared_token(full_at, rate, now), 127s);
  EXPECT_EQ(take_shared_token(full_at, rate, now + 127s), 0s);
}

TEST(FleetRates, OtherRoutesRatesAndKeysAreApart) {
  SimulatedFleet fleet(2, 0ms);
  const Limit limit("route", {1, 1h}, 1);
  EXPECT_EQ(fleet.limiter(0).check(limit, "alice", 1), 0s);
  fleet.pass(1ms);
  EXPECT_GT(fleet.limiter(1).check(limit, "alice", 2), 59min);
  EXPECT_EQ(fleet.limiter(1).check(limit, "bob", 1), 0s);
  EXPECT_EQ(fleet.limiter(1).check(Limit("other", {1, 1h}, 1), "alice", 1), 0s);
  EXPECT_EQ(fleet.limiter(1).check(Limit("route", {2, 1h}, 1), "alice", 1), 0s);
}

TEST(FleetRates, AFloodOfKeysOnOneDaemonRenewsNoAllowanceOnAnother) {
  SimulatedFleet fleet(2, 0ms);
  const Limit limit("route", {1, 1h}, 1);
  for (ClientKey user = 2; user < 200; ++user)
    EXPECT_EQ(fleet.limiter(1).check(limit, concat(user), user), 0s);
  for (size_t key = 0; key < limits::RateKeyTable::kCapacity * 5 / 4; ++key) {
    fleet.limiter(0).check(limit, concat("flood ", key), 1);
    if (key % 1000 == 0) fleet.pass(1ms);
  }
  fleet.pass(100ms);
  for (ClientKey user = 2; user < 200; ++user) {
    EXPECT_GT(fleet.limiter(1).check(limit, concat(user), user), 0s);
    EXPECT_EQ(fleet.limiter(1).check(limit, concat("new ", user), user), 0s);
  }
}

TEST(FleetRates, TokensTakenInAnOutageAreNotSent) {
  SimulatedFleet fleet(2, 0ms);
  const Limit limit("route", {1, 1h}, 1);
  fleet.status(0).state = LinkState::down;
  EXPECT_TRUE(fleet.admits(0, limit));
  EXPECT_FALSE(fleet.admits(0, limit));
  fleet.status(0).state = LinkState::up;
  fleet.pass(100ms);
  EXPECT_TRUE(fleet.admits(1, limit));
}

TEST(FleetRates, ABusyDaemonSendsFewMessages) {
  SimulatedFleet fleet(1, 0ms);
  const Limit limit("route", {100000, 1s}, 100000);
  for (int turn = 0; turn < 1000; ++turn, fleet.pass(1ms)) EXPECT_TRUE(fleet.admits(0, limit));
  EXPECT_LE(fleet.messages(), 40U);
}

}  // namespace
}  // namespace proxyd::fleet
