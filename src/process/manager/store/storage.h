#pragma once

#include <functional>
#include <memory>

#include "core/io/thread_pool.h"
#include "process/manager/store/store.h"

namespace proxyd::manager {

// Runs operations on a Store off the loop, one at a time and in order.
class Storage : Pinned {
 public:
  // Dropping the handle cancels the callback. Work that has been asked for is still done, so a name that
  // leaves the config, or a manager that stops, loses no write.
  using Handle = std::shared_ptr<void>;

  static constexpr io::PoolLimits kPoolLimits{.min_threads = 1, .max_threads = 1, .queue = kUnlimited};
  // Once this has returned true, a pool with those limits refuses no work.
  static bool start_thread(io::ThreadPool& pool) {
    return pool.threads() > 0 || pool.submit([] {}, [](const std::exception_ptr& /*thrown*/) {});
  }

  // `pool` is such a pool. `folder` may be null.
  Storage(io::ThreadPool& pool, os::SharedFd folder, std::string path);

  // `work` takes the Store and returns a Result, which `done` gets on the loop.
  template <class Work, class Done>
  [[nodiscard]] Handle run(Work work, Done done) {
    using Outcome = std::invoke_result_t<Work, Store&>;
    const auto outcome = std::make_shared<Outcome>(Error{"the certificate manager ran out of memory"});
    return submit([outcome, work = std::move(work)](Store& store) { *outcome = work(store); },
                  [outcome, done = std::move(done)] { done(std::move(*outcome)); });
  }

  // Whether the descriptor is of the folder that this uses.
  bool has_folder(const os::SharedFd& folder) const;
  // True if there is no folder, or it has been removed.
  bool needs_folder() const;

 private:
  Handle submit(std::function<void(Store&)> work, std::function<void()> done);

  io::ThreadPool& pool_;
  os::SharedFd folder_;
  std::shared_ptr<Store> store_;  // shared with the operations
};

}  // namespace proxyd::manager
