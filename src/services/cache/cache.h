#pragma once

#include <functional>
#include <memory>

#include "config/cache.h"
#include "core/io/thread_pool.h"
#include "core/ipc/local_worker.h"
#include "services/cache/purge.h"

namespace proxyd::cache {

class Store;
struct StoreHooks;

// A worker's way to the cache, which lasts through reloads. It sets nothing up until a config uses the cache.
class Cache : Pinned {
 public:
  Cache(io::Loop& loop, io::ThreadPool& disk, ipc::LocalWorker& local_worker)
      : loop_(loop), disk_(disk), local_worker_(local_worker) {}
  ~Cache();

  // `generation` is the config's. `folder` is empty if there is none that this daemon may use.
  void configure(const config::Cache& settings, uint64_t generation, os::Fd folder);
  // Stops using the store, for a worker that purges no longer reach.
  void leave();

  // Null if the cache is off, or if a newer config has replaced its store.
  std::shared_ptr<Store> store() const;
  // Calls `done` once the purge holds for every worker, and would outlast a crash.
  void purge(Purge purge, std::function<void(const Result<>&)> done);

  // Removes the responses of a URL that a request has changed.
  void invalidate(const Url& url);

  // For a worker that is about to exit. Returns true if it has no files left to write or remove. Otherwise
  // `on_idle` is called when it is worth asking again.
  bool wind_down(bool is_quitting);
  std::function<void()> on_idle;

 private:
  Result<> open(const config::Cache& settings, uint32_t epoch, const os::Fd& folder);
  void purge_when_possible(Purge purge);
  void reap();

  io::Loop& loop_;
  io::ThreadPool& disk_;
  ipc::LocalWorker& local_worker_;
  std::shared_ptr<const StoreHooks> hooks_;
  std::shared_ptr<Store> store_;
  std::vector<std::shared_ptr<Store>> retired_;  // until nothing uses them, and they have tidied up
  Timer reap_{Callback::to<&Cache::reap>(this)};
  std::vector<Purge> missed_;  // invalidations for a store that another worker has already switched to
  bool is_used_ = false;
};

}  // namespace proxyd::cache
