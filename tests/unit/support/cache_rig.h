#pragma once

#include <thread>

#include "services/cache/cache.h"
#include "services/cache/store.h"
#include "support/fake_clock_loop.h"
#include "support/fake_master.h"
#include "support/scratch_folder.h"

namespace proxyd::test {

// What the workers of one daemon share of a cache. It has the least memory that a config allows.
struct CacheHost : Pinned {
  explicit CacheHost(uint64_t disk = 0) : settings{config::Cache::kLeastMemory, {disk}, {kGiB}, true} {}

  config::Cache settings;
  uint64_t generation = 1;
  ScratchFolder folder;
  MinimalFakeMaster master;
};

// A worker that has nothing but its cache. Its clock stands still while its pool works, so that a slow
// machine causes no timeout.
class CacheWorker : Pinned {
 public:
  CacheWorker(CacheHost& host, ipc::WorkerId id) : host_(host), local_worker_(host.master.segment, id) {
    reload();
  }
  explicit CacheWorker(CacheHost& host) : CacheWorker(host, host.master.add_worker(0)) {}

  // Applies the host's settings, and waits until the folder has been read.
  void reload() {
    cache.configure(host_.settings, host_.generation,
                    host_.settings.disk.bytes > 0 ? host_.folder.open() : os::Fd());
    while (store().is_starting()) turn();
  }
  cache::Store& store() const { return *cache.store(); }
  const ipc::LocalWorker& local_worker() const { return local_worker_; }

  // Aborts if a test waits for what does not come.
  void turn() {
    PROXYD_CHECK(++turns_ < kMostTurns);
    loop_.turn(std::chrono::milliseconds(1));
    while (pool_.busy() + pool_.queued() > 0) {
      std::this_thread::yield();
      loop_.turn({});
    }
  }
  // The pool has one thread, so all earlier tasks end before this one, even those that were cancelled.
  void await_pool() {
    const io::Task last = pool_.submit([] {}, [](const std::exception_ptr& /*thrown*/) {});
    while (last) turn();
  }
  bool has_chores() { return !cache.wind_down(/*is_quitting=*/true); }
  void finish_chores() {
    while (has_chores()) turn();
  }

 private:
  static constexpr size_t kMostTurns = 1'000'000;

  CacheHost& host_;
  size_t turns_ = 0;
  FakeClockLoop loop_;
  io::ThreadPool pool_{loop_, "disk", {}};
  ipc::LocalWorker local_worker_;

 public:
  cache::Cache cache{loop_, pool_, local_worker_};
};

}  // namespace proxyd::test
