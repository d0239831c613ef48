#include <atomic>
#include <csignal>
#include <thread>

#include "core/io/thread_pool.h"
#include "support/fake_clock_loop.h"
#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

using namespace std::chrono_literals;

struct Arrivals final : io::AcceptHandler {
  void on_accepted(os::Fd socket) override {
    sockets.push_back(std::move(socket));
    if (after_accept) after_accept();
  }
  void on_accept_failed(int code) override { error = code; }

  std::vector<os::Fd> sockets;
  std::function<void()> after_accept;
  int error = 0;
};

class Turns : public OnEachLoop {
 protected:
  bool until(const std::function<bool()>& condition) { return run_until(*loop, condition); }
};

TEST(FakeClock, TimersFireOnTimeAndCanBeMovedOrCancelled) {
  FakeClockLoop loop;
  const Instant start = loop.now();
  std::vector<Duration> fired;
  auto note = [&] { fired.push_back(loop.now() - start); };
  Timer postponed(Callback::calling(&note));
  Timer hastened(Callback::calling(&note));
  Timer cancelled(Callback::calling(&note));
  loop.arm(postponed, 1s);
  loop.arm(postponed, 48h);
  loop.arm(hastened, 1h);
  loop.arm(hastened, 1500us);
  loop.arm(cancelled, 5s);
  cancelled.cancel();
  loop.advance(72h);
  EXPECT_EQ(fired, (std::vector<Duration>{2ms, 48h}));
}

TEST_P(Turns, RunsUntilStoppedAndAgain) {
  EXPECT_EQ(loop->name(), GetParam());
  Timer stopper(Callback::to<&io::Loop::stop>(loop.get()));
  for (int round = 0; round < 2; ++round) {
    loop->arm(stopper, 3ms);
    loop->run();
    EXPECT_GE(loop->now(), stopper.deadline());
  }
  EXPECT_LT(std::chrono::abs(loop->wall_time() - std::chrono::system_clock::now()), 10s);
}

TEST_P(Turns, WorkDeferredByDeferredWorkWaitsOneTurn) {
  int runs = 0;
  std::function<void()> again;
  io::Deferred work(Callback::calling(&again));
  again = [&] {
    ++runs;
    loop->defer(work);
  };
  loop->defer(work);
  loop->defer(work);
  loop->turn(kForever);
  loop->turn(kForever);
  work.cancel();
  settle(*loop);
  EXPECT_EQ(runs, 2);
}

TEST_P(Turns, DisposesBetweenCallbacks) {
  struct Holder : io::Disposable {
    std::shared_ptr<int> token = std::make_shared<int>();
  };
  auto* holder = new Holder;
  const std::weak_ptr<int> token = holder->token;
  std::vector<bool> alive;
  loop->post([&] {
    loop->dispose(holder);
    alive.push_back(!token.expired());
  });
  loop->post([&] { alive.push_back(!token.expired()); });
  ASSERT_TRUE(until([&] { return alive.size() == 2; }));
  EXPECT_EQ(alive, (std::vector{true, false}));
}

TEST_P(Turns, PostsFromAnotherThreadWakeItAndKeepTheirOrder) {
  int next = 0;
  const std::jthread poster([&] {
    for (int index = 0; index < 2000; ++index) loop->post([&, index] { EXPECT_EQ(next++, index); });
    loop->post([&] { loop->stop(); });
  });
  loop->run();
  EXPECT_EQ(next, 2000);
}

TEST_P(Turns, WatchersAreLevelTriggeredAndMayDestroyThemselves) {
  const SocketPair pair = unix_pair();
  std::vector<io::Readiness> seen;
  std::unique_ptr<io::Watcher> watcher;
  watcher = loop->watch(pair.near.get(), {.readable = true}, [&](io::Readiness readiness) {
    if (readiness.writable) watcher.reset();
    seen.push_back(readiness);
  });
  settle(*loop);
  EXPECT_TRUE(seen.empty());
  send_text(pair.far, "x");
  ASSERT_TRUE(until([&] { return seen.size() >= 3; }));
  EXPECT_EQ(seen.back(), (io::Readiness{.readable = true}));
  seen.clear();
  watcher->want({});
  settle(*loop);
  watcher->want({.writable = true});
  ASSERT_TRUE(until([&] { return !watcher; }));
  settle(*loop);
  EXPECT_EQ(seen, (std::vector{io::Readiness{.writable = true}}));
}

TEST_P(Turns, AcceptsOnlyWhileResumedAndLosesNothing) {
  const Listener listener;
  Arrivals arrivals;
  const auto acceptor = loop->accept(listener.fd.get(), arrivals);
  std::vector<os::Fd> clients(100);
  for (os::Fd& client : clients) client = listener.dial();
  settle(*loop);
  EXPECT_TRUE(arrivals.sockets.empty() && acceptor->quiet());
  arrivals.after_accept = [&] { acceptor->pause(); };
  acceptor->resume();
  ASSERT_TRUE(until([&] { return acceptor->quiet(); }));
  const size_t accepted = arrivals.sockets.size();
  clients.push_back(listener.dial());
  settle(*loop);
  EXPECT_EQ(arrivals.sockets.size(), accepted);
  arrivals.after_accept = nullptr;
  acceptor->resume();
  acceptor->pause();
  acceptor->resume();
  ASSERT_TRUE(until([&] { return arrivals.sockets.size() == clients.size(); }));
  EXPECT_NE(fcntl(arrivals.sockets[0].get(), F_GETFL) & O_NONBLOCK, 0);
  EXPECT_EQ(fcntl(arrivals.sockets[0].get(), F_GETFD), FD_CLOEXEC);
}

TEST_P(Turns, AnAcceptorMayBeDestroyedByItsHandler) {
  const Listener listener;
  Arrivals arrivals;
  auto acceptor = loop->accept(listener.fd.get(), arrivals);
  arrivals.after_accept = [&] { acceptor.reset(); };
  const std::array clients{listener.dial(), listener.dial()};
  acceptor->resume();
  ASSERT_TRUE(until([&] { return !acceptor; }));
  settle(*loop);
  EXPECT_EQ(arrivals.sockets.size(), 1U);
}

TEST_P(Turns, AnAcceptorPausesWhenDescriptorsRunOut) {
  // Another failure first: UBSan needs a pipe the first time that it checks each virtual call.
  Arrivals rehearsal;
  const SocketPair no_listener = unix_pair();
  send_text(no_listener.far, "x");
  const auto failing = loop->accept(no_listener.near.get(), rehearsal);
  failing->resume();
  ASSERT_TRUE(until([&] { return rehearsal.error == EINVAL && failing->quiet(); }));
  const Listener listener;
  Arrivals arrivals;
  const auto acceptor = loop->accept(listener.fd.get(), arrivals);
  const os::Fd client = listener.dial();
  {
    const NoDescriptorsLeft shortage;
    acceptor->resume();
    ASSERT_TRUE(until([&] { return arrivals.error == EMFILE && acceptor->quiet(); }));
  }
  acceptor->resume();
  EXPECT_TRUE(until([&] { return arrivals.sockets.size() == 1; }));
}

INSTANTIATE_TEST_SUITE_P(Loops, Turns, both_loops(), loop_name);

class Pool : public testing::Test {
 protected:
  ~Pool() override { open_gate(); }

  void start(io::PoolLimits limits) { pool.emplace(*loop, "tested", limits); }
  // A task that runs until the gate opens.
  io::Task submit_held() {
    return pool->submit(
        [this] {
          ++started;
          gate.wait(false);
        },
        [this](const std::exception_ptr&) { ++finished; });
  }
  void open_gate() {
    gate = true;
    gate.notify_all();
  }
  bool until(const std::function<bool()>& condition) { return run_until(*loop, condition); }

  std::unique_ptr<io::Loop> loop = std::move(*io::make_epoll_loop());
  std::atomic<bool> gate = false;
  std::atomic<int> started = 0;
  int finished = 0;
  std::optional<io::ThreadPool> pool;
};

TEST_F(Pool, RunsOnANamedThreadWithoutSignalsAndReturnsWhatWasThrown) {
  start({});
  std::array<char, 16> name{};
  sigset_t blocked;
  std::exception_ptr thrown;
  const io::Task task = pool->submit(
      [&] {
        pthread_getname_np(pthread_self(), name.data(), name.size());
        pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
        throw std::range_error("failed");
      },
      [&](std::exception_ptr error) { thrown = std::move(error); });
  EXPECT_TRUE(task);
  ASSERT_TRUE(until([&] { return !task; }));
  EXPECT_STREQ(name.data(), "tested");
  EXPECT_EQ(sigismember(&blocked, SIGTERM), 1);
  EXPECT_THROW(std::rethrow_exception(thrown), std::range_error);
}

TEST_F(Pool, RefusesWhatNeitherThreadsNorQueueHaveRoomFor) {
  start({.max_threads = 2, .queue = 0});
  const std::array tasks{submit_held(), submit_held(), submit_held()};
  EXPECT_TRUE(tasks[0] && tasks[1] && !tasks[2]);
  ASSERT_TRUE(until([&] { return pool->busy() == 2; }));
  open_gate();
  ASSERT_TRUE(until([&] { return finished == 2; }));
  submit_held().detach();
  EXPECT_TRUE(until([&] { return finished == 3; }));
}

TEST_F(Pool, OneTurnsTasksWakeAsManyIdleThreadsAsTheyNeed) {
  start({.max_threads = 8});
  for (int round = 1; round <= 20; ++round) {
    gate = false;
    for (int count = 0; count < 8; ++count) submit_held().detach();
    ASSERT_TRUE(until([&] { return started == 8 * round; }));
    open_gate();
    ASSERT_TRUE(until([&] { return finished == 8 * round; }));
  }
}

TEST_F(Pool, ThreadsThatALightLoadDoesNotNeedRetire) {
  start({.max_threads = 4, .idle_timeout = 50ms});
  for (int count = 0; count < 4; ++count) submit_held().detach();
  ASSERT_TRUE(until([&] { return started == 4; }));
  open_gate();
  io::Task task;
  EXPECT_TRUE(until([&] {
    if (!task) task = submit_held();
    return pool->threads() <= 2;
  }));
}

TEST_F(Pool, AResultMayDestroyThePoolWhileOthersAwaitDelivery) {
  start({});
  const io::Task first = pool->submit(
      [this] {
        ++started;
        gate.wait(false);
      },
      [&](const std::exception_ptr&) { pool.reset(); });
  const io::Task second = submit_held();
  ASSERT_TRUE(until([&] { return started == 1; }));
  open_gate();
  // The loop does not turn here, so both results wait for the same delivery.
  while (started < 2 || pool->busy() > 0) std::this_thread::yield();
  ASSERT_TRUE(until([&] { return !pool; }));
  EXPECT_FALSE(second);
  EXPECT_EQ(finished, 0);
}

TEST_F(Pool, ClientsTakeTurnsAndAFullQueueRefusesOnlyTheLargestClient) {
  start({.max_threads = 1, .queue = 4});
  const io::Task running = submit_held();
  ASSERT_TRUE(until([&] { return pool->busy() == 1; }));
  std::string accepted;
  std::string order;
  for (const char client : std::string_view("aaaaabbbacde")) {
    io::Task task = pool->submit([] {}, [&, client](const std::exception_ptr&) { order += client; }, client);
    if (task) accepted += client;
    task.detach();
  }
  EXPECT_EQ(accepted, "aaaabbcd");
  open_gate();
  ASSERT_TRUE(until([&] { return order.size() == accepted.size(); }));
  EXPECT_EQ(order, "abcdabaa");
}

TEST_F(Pool, DroppingATaskCancelsIt) {
  start({});
  io::Task running = submit_held();
  io::Task waiting = submit_held();
  const io::Task kept = submit_held();
  ASSERT_TRUE(until([&] { return started == 1; }));
  EXPECT_EQ(pool->queued(), 2U);
  running = {};
  waiting = {};
  EXPECT_EQ(pool->queued(), 1U);
  open_gate();
  ASSERT_TRUE(until([&] { return !kept; }));
  EXPECT_EQ(started, 2);
  EXPECT_EQ(finished, 1);
}

TEST_F(Pool, DestroysFunctionsOnTheLoop) {
  start({});
  std::thread::id destroyer;
  std::shared_ptr<void> token(nullptr, [&](void*) { destroyer = std::this_thread::get_id(); });
  const io::Task task = pool->submit([owned = std::move(token)] {}, [](const std::exception_ptr&) {});
  ASSERT_TRUE(until([&] { return !task; }));
  EXPECT_EQ(destroyer, std::this_thread::get_id());
}

TEST_F(Pool, FollowsNewLimitsAndRetiresDownToTheMinimum) {
  start({});
  const std::array tasks{submit_held(), submit_held(), submit_held()};
  EXPECT_EQ(pool->threads(), 1U);
  pool->set_limits({.min_threads = 1, .max_threads = 3, .idle_timeout = 1ms});
  ASSERT_TRUE(until([&] { return started == 3; }));
  open_gate();
  ASSERT_TRUE(until([&] { return finished == 3 && pool->threads() == 1; }));
  pool->set_limits({.idle_timeout = 1ms});
  ASSERT_TRUE(until([&] { return pool->threads() == 0; }));
  submit_held().detach();
  EXPECT_TRUE(until([&] { return finished == 4; }));
}

TEST_F(Pool, TasksMayOutliveThePool) {
  start({});
  const std::array tasks{submit_held(), submit_held()};
  open_gate();
  pool.reset();
  settle(*loop);
  EXPECT_FALSE(tasks[0] || tasks[1]);
  EXPECT_EQ(finished, 0);
}

}  // namespace
}  // namespace proxyd::test
