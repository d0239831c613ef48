#include <algorithm>
#include <deque>
#include <thread>

#include "core/io/thread_pool.h"
#include "support/fake_clock_loop.h"
#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

using namespace std::chrono_literals;

struct SlowLog final : io::SlowCallbackListener {
  void on_slow_callback(const io::CallbackName& name, Duration took) override {
    names += name.to_string() + "\n";
    longest = std::max(longest, took);
  }
  bool has(std::string_view part) const { return names.find(part) != std::string::npos; }

  std::string names;
  Duration longest{};
};

struct Reader final : io::SocketHandler {
  void on_received(Slice bytes) override {
    sizes.push_back(bytes.size());
    total += bytes.size();
    socket->receive(kBulkSize);
  }
  void on_input_ended() override {}
  void on_receive_failed(int /*error*/) override {}
  void on_drained() override {}
  void on_send_failed(int /*error*/) override {}

  void open(io::Loop& loop) {
    SocketPair pair = unix_pair();
    socket = loop.adopt(std::move(pair.near), *this);
    far = std::move(pair.far);
    socket->receive(kBulkSize);
  }
  void fill() const {
    static const std::string bytes(64 * kKiB, 'x');
    while (send(far.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0) continue;
  }

  io::SocketPtr socket;
  os::Fd far;
  std::vector<size_t> sizes;
  size_t total = 0;
};

struct Dawdler {
  void dawdle() { std::this_thread::sleep_for(delay); }
  void look() const {}
  Duration delay = 5ms;
};

class Health : public OnEachLoop {
 protected:
  SlowLog slow;
};

TEST(LoadMeter, KeepsAHistogramAndForgetsOldSeconds) {
  const Instant start(1h);
  io::LoadMeter meter(start);
  meter.add_turn(start, start + 100us);
  meter.add_turn(start + 500ms, start + 2500ms);
  const io::LagHistogram lag = meter.lag();
  EXPECT_EQ(lag.at_most.front(), 1U);
  EXPECT_EQ(lag.at_most.back(), 1U);
  EXPECT_EQ(lag.count, 2U);
  EXPECT_EQ(lag.sum, 2s + 100us);
  EXPECT_EQ(meter.recent(start + 2500ms).utilisation_percent, 100U);
  EXPECT_EQ(meter.recent(start + 3s).utilisation_percent, 50U);
  EXPECT_EQ(meter.recent(start + 3s).worst_lag, 2s);
  EXPECT_EQ(meter.recent(start + 4s).worst_lag, 0s);
  EXPECT_EQ(meter.recent(start + 4s).utilisation_percent, 0U);
}

TEST(CallbackName, IsThatOfTheMethod) {
  Dawdler dawdler;
  EXPECT_EQ(io::CallbackName(Callback::to<&Dawdler::dawdle>(&dawdler).target_type()).to_string(),
            "test::Dawdler::dawdle");
  EXPECT_EQ(io::CallbackName(Callback::to<&Dawdler::look>(&dawdler).target_type()).to_string(),
            "test::Dawdler::look");
}

TEST(FakeClock, WaitingIsIdleAndNoCallback) {
  FakeClockLoop loop;
  SlowLog slow;
  loop.report_slow_callbacks(1ms, &slow);
  Dawdler dawdler;
  Timer timer(Callback::to<&Dawdler::look>(&dawdler));
  loop.arm(timer, 1s);
  loop.advance(2s);
  EXPECT_FALSE(timer.armed());
  EXPECT_EQ(slow.names, "");
  EXPECT_EQ(loop.load().idle(), 2s);
  EXPECT_EQ(loop.load().busy(), 0s);
}

TEST_P(Health, ASlowCallbackIsReportedAndCountsAsLag) {
  loop->report_slow_callbacks(5ms, &slow);
  Dawdler dawdler;
  io::Deferred work(Callback::to<&Dawdler::dawdle>(&dawdler));
  loop->defer(work);
  loop->turn(kForever);
  EXPECT_TRUE(slow.has("test::Dawdler::dawdle\n")) << slow.names;
  EXPECT_GE(slow.longest, 5ms);
  EXPECT_GE(loop->load().busy(), slow.longest);
  EXPECT_EQ(loop->load().lag().count, 1U);
}

TEST_P(Health, NamesEveryKindOfCallback) {
  loop->report_slow_callbacks(0ms, &slow);
  Reader reader;
  reader.open(*loop);
  send_text(reader.far, "x");
  io::ThreadPool pool(*loop, "disk", {});
  const io::Task task = pool.submit([] {}, [](const std::exception_ptr&) {});
  loop->post([] {});
  ASSERT_TRUE(run_until(*loop, [&] { return !task && reader.total == 1; }));
  for (const char* name : {"test::Reader::on_received\n", "finished work of the disk pool\n",
                           "::TestBody::", "io::KernelLoop::listen_for_posts::"})
    EXPECT_TRUE(slow.has(name)) << name << " is not in\n" << slow.names;
}

TEST_P(Health, TheLimitAppliesToReceivesAlreadyAskedFor) {
  size_t limit = kBulkSize;
  loop->limit_receives([&] { return limit; });
  Reader reader;
  reader.open(*loop);
  settle(*loop);
  limit = 0;
  send_text(reader.far, std::string(100 * kKiB, 'x'));
  ASSERT_TRUE(run_until(*loop, [&] { return reader.sizes.size() >= 3; }));
  EXPECT_EQ(std::ranges::max(reader.sizes), kSmallSize);
  limit = kBulkSize;
  ASSERT_TRUE(run_until(*loop, [&] { return reader.total == 100 * kKiB; }));
  EXPECT_GT(reader.sizes.back(), kSmallSize);
}

TEST_P(Health, BulkSocketsTakeTurnsAndSmallMessagesDoNotQueueBehindThem) {
  loop->limit_receives([] { return 32 * kKiB; });  // less than any socket holds
  std::deque<Reader> bulk(100);
  for (Reader& reader : bulk) reader.open(*loop);
  Reader small;
  small.open(*loop);
  const auto turn = [&] {
    size_t received = 0;
    for (Reader& reader : bulk) {
      reader.fill();
      reader.total = 0;
    }
    loop->turn(0ms);
    for (const Reader& reader : bulk) received += reader.total;
    return received;
  };
  for (int count = 0; count < 4; ++count) EXPECT_LE(turn(), 4 * kMiB + 512 * kKiB);
  for (Reader& reader : bulk) reader.sizes.clear();
  for (size_t count = 1; count <= 25; ++count) {
    send_text(small.far, "x");
    EXPECT_EQ(turn(), 512 * kKiB);
    EXPECT_EQ(small.total, count);
  }
  // Four each, give or take one: those served in the same turn may line up again in any order.
  for (const Reader& reader : bulk) EXPECT_NEAR(static_cast<double>(reader.sizes.size()), 4, 1);
}

INSTANTIATE_TEST_SUITE_P(Loops, Health, both_loops(), loop_name);

}  // namespace
}  // namespace proxyd::test
