#include <sys/wait.h>
#include <unistd.h>

#include "services/cache/random_user.h"
#include "services/telemetry/cache_usage.h"

namespace proxyd::cache {
namespace {

// The parameter is the size of the disk.
class RandomUse : public testing::TestWithParam<uint64_t> {
 protected:
  CacheHost host_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Disks, RandomUse, testing::Values(0, 1536 * kKiB),
                         testing::PrintToStringParamName());

TEST_P(RandomUse, KeepsTheStoreConsistent) {
  CacheWorker first(host_);
  CacheWorker second(host_, host_.master.add_worker(1));
  const Inspector inspector(host_, first.store().epoch());
  size_t heads_renewed = 0;
  for (uint64_t seed = 0; seed < 3; ++seed) {
    {
      RandomUser one(first, 2 * seed);
      RandomUser other(second, 2 * seed + 1);
      for (int step = 0; step < 1500; ++step) {
        one.act();
        other.act();
        ASSERT_EQ(inspector.find_flaw(), "") << "seed " << seed << ", step " << step;
      }
      EXPECT_GT(one.bodies_stored + other.bodies_stored, 20);
      EXPECT_GT(one.bodies_read + other.bodies_read, 20);
      heads_renewed += one.heads_renewed + other.heads_renewed;
    }
    // One worker's chores may wait for the other's.
    do {
      first.await_pool();
      second.await_pool();
    } while (first.has_chores() || second.has_chores());
    ASSERT_EQ(inspector.find_flaw_at_rest(), "") << "seed " << seed;
  }
  EXPECT_GT(heads_renewed, 2);
  EXPECT_GT(telemetry::CacheUsage::in(host_.master.segment).evictions.value(), 0);
}

// A process that uses the store until it is killed.
class Victim : Pinned {
 public:
  Victim(CacheHost& host, uint32_t index, uint64_t seed) : host_(host), id_(host.master.add_worker(index)) {
    PROXYD_CHECK(pid_ >= 0);
    if (pid_ > 0) return;
    alarm(120);
    CacheWorker worker(host, id_);
    for (RandomUser user(worker, seed);;) user.act();
  }

  // Lets it take the lock this many more times.
  void run_for(uint64_t locks) const {
    const std::atomic<uint32_t>& steps =
        host_.master.worker_table().entries[ipc::worker_index_of(id_)].lock_steps;
    for (const uint64_t enough = steps + 2 * locks; steps < enough && is_running();)
      std::this_thread::sleep_for(std::chrono::microseconds(100));
  }

  // Stops it at random moments until one `is_right`, and kills it there.
  void kill_when(const std::function<bool()>& is_right) {
    int status = 0;
    while (kill(pid_, SIGSTOP) == 0 && waitpid(pid_, &status, WUNTRACED) == pid_ && WIFSTOPPED(status)) {
      if (is_right()) {
        kill(pid_, SIGKILL);
        waitpid(pid_, &status, 0);
        break;
      }
      kill(pid_, SIGCONT);
      run_for(1);
    }
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) << "it ended by itself, with " << status;
    ipc::unregister_worker(host_.master.worker_table(), id_);
  }

 private:
  bool is_running() const {
    siginfo_t ending{};
    return waitid(P_PID, pid_, &ending, WEXITED | WNOHANG | WNOWAIT) == 0 && ending.si_pid == 0;
  }

  CacheHost& host_;
  ipc::WorkerId id_;
  pid_t pid_ = fork();
};

// The second victim mends what the first has left, and is itself killed in the middle of a change. This
// process has no threads while it forks.
TEST_P(RandomUse, OutlastsProcessesThatAreKilled) {
  const uint32_t epoch = CacheWorker(host_).store().epoch();
  Inspector inspector(host_, epoch);
  const auto is_in_mid_change = [&] { return Journal::atomic(inspector.table.header().log.size) != 0; };
  body_of(0, 0);
  std::mt19937 random(1);
  size_t bodies_read = 0;
  for (uint64_t round = 0; round < 12 && !HasFailure(); ++round) {
    Victim first(host_, 1, 2 * round);
    Victim second(host_, 2, 2 * round + 1);
    first.run_for(random() % 200);
    first.kill_when([&] { return round % 2 == 0 || is_in_mid_change(); });
    second.run_for(1 + random() % 100);
    second.kill_when(is_in_mid_change);

    CacheWorker survivor(host_);
    ASSERT_EQ(inspector.find_flaw(), "") << "round " << round;
    for (const PinSlot& pin : inspector.table.pins.slots())
      ASSERT_TRUE(pin.record == 0 || pin.worker == survivor.local_worker().id()) << "round " << round;
    if (round % 4 != 3) continue;
    RandomUser user(survivor, round);
    user.read_everything();
    bodies_read += user.bodies_read;
    survivor.finish_chores();
    ASSERT_EQ(inspector.find_flaw_at_rest(), "") << "round " << round;
  }
  EXPECT_GT(bodies_read, 0);
}

}  // namespace
}  // namespace proxyd::cache
