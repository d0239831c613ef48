// A worker is stepped through an operation one instruction at a time, and each state of the shared memory
// along the way is recorded. Stepping is slow, so it is done once. For each state, a new worker then makes
// those stores and is killed.

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <set>

#include "services/balance/support.h"

namespace proxyd::balance {
namespace {

using Order = std::vector<int>;

// The worker that will die. It is set up in this process, and takes its last steps in a child.
class Victim {
 public:
  explicit Victim(Scene& scene) : scene_(scene), worker_(scene.master, 3) {}

  SharedBackend& shared() { return *worker_.shared; }
  void ask(const SlotRequest& slot_request = {}) {
    shared().request(slots_[asked_++].get().handle, slot_request, scene_.now);
  }
  void release(size_t number) { slots_[number].get().handle.release(scene_.now); }
  void give_up(size_t number) {
    slots_[number].get().handle.note_departure(scene_.now);
    release(number);
  }
  const ipc::LocalWorker& local_worker() const { return worker_.local_worker; }

 private:
  // Never destroyed, like the handles of a dead worker.
  struct Abandoned {
    Abandoned() { new (bytes.data()) Request; }
    Request& get() { return *std::launder(reinterpret_cast<Request*>(bytes.data())); }
    alignas(Request) std::array<std::byte, sizeof(Request)> bytes;
  };

  Scene& scene_;
  Worker worker_;
  std::array<Abandoned, 4> slots_;
  size_t asked_ = 0;
};

using Steps = std::function<void(Scene&, Victim&)>;

struct Stage {
  explicit Stage(const Steps& prepare) {
    scene.configure();
    prepare(scene, victim);
  }
  char* bytes() const { return &window.view<char>(); }
  void bury() { ipc::unregister_worker(scene.master.worker_table(), victim.local_worker().id()); }

  Scene scene;
  Victim victim{scene};
  ipc::Window window = std::move(*scene.master.segment.map({ipc::kBackendRegion.offset, kBackendStateSize}));
  BackendState& shared = window.view<BackendState>();
};

struct Moment {
  std::map<size_t, char> stores;  // since the start, by offset
  bool holds_lock = false;
};

// The memory that a small backend uses, except the lock itself.
std::vector<std::string_view> parts_of(const BackendState& shared) {
  const auto part = [](const void* start, size_t size) {
    return std::string_view(static_cast<const char*>(start), size);
  };
  const auto* const queue = reinterpret_cast<const char*>(&shared.queue);
  constexpr size_t kSchedulersSize = 3 * sizeof(FairScheduler);
  std::vector parts{part(queue + kSchedulersSize, sizeof(WaitQueue) - kSchedulersSize),
                    part(&shared.sole_server, ipc::kCacheLine),
                    part(&shared.mutex.exits_seen, 4096),
                    part(&shared.servers, 2048),
                    part(&shared.workers, 4 * sizeof(PerWorker)),
                    part(&shared.holders, 256),
                    part(&shared.records, 2048)};
  // Each priority has its KeyCounts, and then its flows.
  for (size_t offset = 0; offset < kSchedulersSize; offset += sizeof(FairScheduler)) {
    parts.push_back(part(queue + offset, 512));
    parts.push_back(part(queue + offset + sizeof(KeyCounts), 1024));
  }
  return parts;
}

pid_t start(const std::function<void()>& work) {
  const pid_t child = fork();
  PROXYD_CHECK(child >= 0);
  if (child != 0) return child;
  work();
  _exit(0);
}

int wait_for(pid_t child) {
  int status = 0;
  PROXYD_CHECK(waitpid(child, &status, 0) == child);
  return status;
}

std::vector<Moment> trace(Stage& stage, const Steps& act) {
  const std::vector<std::string_view> parts = parts_of(stage.shared);
  std::vector<std::string> before(parts.begin(), parts.end());
  const pid_t child = start([&] {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(1);
    raise(SIGSTOP);
    act(stage.scene, stage.victim);
  });
  std::vector<Moment> moments(1);
  int status = wait_for(child);
  while (WIFSTOPPED(status)) {
    const bool faulted = WSTOPSIG(status) != SIGTRAP && WSTOPSIG(status) != SIGSTOP;
    PROXYD_CHECK(faulted ? kill(child, SIGKILL) == 0
                         : ptrace(PTRACE_SINGLESTEP, child, nullptr, nullptr) == 0);
    status = wait_for(child);
    const bool holds_lock = stage.victim.local_worker().entry().lock_steps % 2 == 1;
    if (std::ranges::equal(parts, before) && holds_lock == moments.back().holds_lock) continue;
    moments.push_back({moments.back().stores, holds_lock});
    for (size_t number = 0; number < parts.size(); ++number) {
      const std::string_view part = parts[number];
      for (size_t at = 0; at < part.size(); ++at) {
        if (part[at] != before[number][at]) moments.back().stores[&part[at] - stage.bytes()] = part[at];
      }
      before[number] = part;
    }
  }
  EXPECT_EQ(status, 0) << "the worker failed, or could not be traced";
  return moments;
}

void die_at(Stage& stage, const Moment& moment) {
  const int status = wait_for(start([&] {
    if (moment.holds_lock) pthread_mutex_lock(&stage.shared.mutex.handle);
    for (const auto& [offset, byte] : moment.stores) stage.bytes()[offset] = byte;
    raise(SIGKILL);
  }));
  EXPECT_TRUE(WIFSIGNALED(status));
}

void expect_all_is_back(Scene& scene) {
  EXPECT_EQ(scene.stats().in_use, 0);
  EXPECT_EQ(scene.stats().waiting, 0);
  scene.settings.slots = config::Slots::fixed(1);
  scene.settings.queue.size = 3;
  scene.configure();
  scene.requests.clear();
  for (int count = 0; count < 6; ++count) scene.ask();
  EXPECT_EQ(scene.order_of_service(), (Order{0, 1, 2, 3}));
}

// The others must then be served in one of `orders`, and each of those orders must occur.
void kill_at_each_step(const Steps& prepare, const Steps& act, const std::set<Order>& orders) {
  Stage traced(prepare);
  const std::vector<Moment> moments = trace(traced, act);
  ASSERT_GT(moments.size(), 4);
  std::set<Order> seen;
  for (size_t number = 0; number < moments.size() && !testing::Test::HasFailure(); ++number) {
    SCOPED_TRACE(number);
    for (const bool master_is_slow : {false, true}) {
      Stage stage(prepare);
      die_at(stage, moments[number]);
      if (master_is_slow) stage.scene.poll();
      stage.bury();
      seen.insert(stage.scene.order_of_service());
      expect_all_is_back(stage.scene);
    }
  }
  EXPECT_EQ(seen, orders);
}

void stand_in_line(Scene& scene, Victim& victim) {
  scene.ask();
  scene.ask();
  victim.ask();
  scene.ask();
}

TEST(Crash, WhileTakingASlot) {
  kill_at_each_step([](Scene&, Victim&) {}, [](Scene&, Victim& victim) { victim.ask(); }, {{}});
}

TEST(Crash, WhileJoiningTheQueue) {
  kill_at_each_step(stand_in_line, [](Scene&, Victim& victim) { victim.ask(); }, {{0, 1, 2}});
}

TEST(Crash, WhileCancelling) {
  kill_at_each_step(stand_in_line, [](Scene&, Victim& victim) { victim.release(0); }, {{0, 1, 2}});
}

TEST(Crash, WhilePassingOnASlot) {
  const Steps prepare = [](Scene& scene, Victim& victim) {
    victim.ask();
    for (const Priority priority : {Priority::low, Priority::normal, Priority::normal}) scene.ask({priority});
  };
  kill_at_each_step(prepare, [](Scene&, Victim& victim) { victim.release(0); }, {{1, 2, 0}});
}

TEST(Crash, WhileAcknowledgingAGrant) {
  const Steps prepare = [](Scene& scene, Victim& victim) {
    scene.ask();
    victim.ask();
    scene.ask();
    scene.finish(scene.requests[0]);
  };
  kill_at_each_step(prepare, [](Scene& scene, Victim& victim) { victim.shared().poll(scene.now); }, {{1}});
}

TEST(Crash, WhileEvicting) {
  const Steps prepare = [](Scene& scene, Victim& victim) {
    scene.settings.queue.size = 3;
    scene.configure();
    stand_in_line(scene, victim);
  };
  kill_at_each_step(prepare, [](Scene&, Victim& victim) { victim.ask({Priority::high}); },
                    {{0, 1, 2}, {0, 1}});
}

// The holder of the slot and two waiters are of one address, and then come the victim and another address.
void stand_in_lines(Scene& scene, Victim& victim) {
  scene.settings.queue = {.size = 4, .order = config::QueueOrder::adaptive};
  scene.configure();
  for (int count = 0; count < 3; ++count) scene.ask({.fair_key = 1});
  victim.ask({.fair_key = 2});
  scene.ask({.fair_key = 3});
}

TEST(Crash, WhileEvictingFromTheLongestFlow) {
  kill_at_each_step(stand_in_lines, [](Scene&, Victim& victim) { victim.ask({.fair_key = 4}); },
                    {{0, 1, 3, 2}, {0, 1, 3}});
}

TEST(Crash, WhileEmptyingAFlow) {
  const Steps act = [](Scene&, Victim& victim) { victim.give_up(0); };
  kill_at_each_step(stand_in_lines, act, {{0, 1, 3, 2}});
}

TEST(Crash, OnTheLockFreePath) {
  const Steps prepare = [](Scene& scene, Victim&) {
    scene.settings.slots = config::Slots::fixed(kUnlimited);
    scene.configure();
  };
  const Steps act = [](Scene&, Victim& victim) {
    victim.ask();
    victim.release(0);
  };
  kill_at_each_step(prepare, act, {{}});
}

TEST(Crash, WhileRepairing) {
  const Steps prepare = [](Scene& scene, Victim& victim) {
    stand_in_line(scene, victim);
    ipc::unregister_worker(scene.master.worker_table(), scene.master.add_worker(9));
  };
  kill_at_each_step(prepare, [](Scene& scene, Victim& victim) { victim.shared().poll(scene.now); },
                    {{0, 1, 2}});
}

TEST(Crash, WhileReloading) {
  const Steps act = [](Scene& scene, Victim& victim) {
    scene.settings.queue.size = 1;
    victim.shared().configure(scene.generation, scene.settings, scene.now);
  };
  const Steps prepare = [](Scene& scene, Victim& victim) {
    stand_in_line(scene, victim);
    ++scene.generation;
  };
  kill_at_each_step(prepare, act, {{0, 1, 2}});
}

TEST(Crash, AtAnyMomentUnderLoad) {
  for (uint32_t round = 0; round < 100 && !HasFailure(); ++round) {
    Stage stage(stand_in_line);
    const ipc::WorkerEntry& entry = stage.victim.local_worker().entry();
    const uint32_t enough = entry.lock_steps + round;
    const pid_t child = start([&] {
      alarm(30);
      for (uint32_t turn = 0;; ++turn) {
        Request request;
        stage.victim.shared().request(request.handle, {static_cast<Priority>(turn % 3)}, stage.scene.now);
        if (turn % 7 == 0) stage.victim.shared().set_drained("127.0.0.1:1", false, stage.scene.now);
      }
    });
    const auto deadline = std::chrono::steady_clock::now() + 20s;
    while (entry.lock_steps <= enough && std::chrono::steady_clock::now() < deadline) sched_yield();
    kill(child, SIGKILL);
    EXPECT_EQ(WTERMSIG(wait_for(child)), SIGKILL);
    stage.bury();
    EXPECT_EQ(stage.scene.order_of_service(), (Order{0, 1, 2}));
    expect_all_is_back(stage.scene);
  }
}

}  // namespace
}  // namespace proxyd::balance
