#pragma once

#include <map>

#include "handlers/jobs/queue.h"

namespace proxyd::jobs {

// The JobApi inside the runner. It owns a Queue for each queue in the current config, and keeps the queues of
// earlier configs until their attempts end.
class LocalJobApi final : Pinned, public JobApi {
 public:
  // `on_change` is called from the loop whenever is_idle(), has_open_store() or is_locked_out() may have
  // changed.
  LocalJobApi(backend::CallContext& context, ipc::LocalWorker& local_worker, Callback on_change);

  void perform(std::string_view queue, Operation operation, Done done) override;

  // Switches to the queues in the config of `pools`.
  void apply(const std::shared_ptr<backend::Pools>& pools, const os::SharedFd& jobs_dir);
  // Stops leasing jobs permanently, even across later calls of apply().
  void stop_leasing();
  // Closes every store. Attempts in flight continue through `successor`, which must outlive this object.
  void hand_over(JobApi& successor);
  // Interrupts every attempt, and closes each store once it has their outcomes. Returns the number of
  // attempts interrupted.
  size_t stop();

  size_t in_flight() const;
  bool is_idle() const;
  bool has_open_store() const;
  // True if another process holds the store of a queue in the current config.
  bool is_locked_out() const;

 private:
  using Queues = std::vector<std::unique_ptr<Queue>>;

  void retire_all();
  std::unique_ptr<Queue> reuse_or_open(StoreLocation location, const os::SharedFd& jobs_dir);
  void update_soon() { context_.loop.defer(update_); }
  void update();

  backend::CallContext& context_;
  ipc::LocalWorker& local_worker_;
  Callback on_change_;
  bool is_leasing_ = true;
  std::vector<std::pair<Done, Error>> refused_;
  io::Deferred update_{Callback::to<&LocalJobApi::update>(this)};
  std::map<std::string, std::unique_ptr<Queue>, std::less<>> current_;
  Queues retired_;
};

}  // namespace proxyd::jobs
