#pragma once

#include <map>

#include "handlers/jobs/queue.h"

namespace proxyd::jobs {

// The runner's desk: every queue of its config, and those of earlier configs that still have attempts.
class LocalJobApi final : Pinned, public JobApi {
 public:
  // `on_change` comes from the loop when it may have become idle, closed or locked out.
  LocalJobApi(backend::CallContext& context, ipc::Member& member, Callback on_change);

  void perform(std::string_view queue, Operation operation, Done done) override;

  // Takes the queues of the pools' config.
  void apply(const std::shared_ptr<backend::Pools>& pools, const os::SharedFd& jobs_dir);
  // For good.
  void stop_leasing();
  // Closes every store now. Attempts in flight go on through `successor`, which outlives this.
  void hand_over(JobApi& successor);
  // Ends every attempt, and closes each store once it has been told. Returns how many there were.
  size_t stop();

  size_t in_flight() const;
  bool is_idle() const;
  bool has_open_store() const;
  // Another process has the store of a current queue.
  bool is_locked_out() const;

 private:
  using Queues = std::vector<std::unique_ptr<Queue>>;

  void retire_all();
  std::unique_ptr<Queue> revive_or_open(StoreLocation location, const os::SharedFd& jobs_dir);
  void review_soon() { context_.loop.defer(review_); }
  void review();

  backend::CallContext& context_;
  ipc::Member& member_;
  Callback on_change_;
  bool is_leasing_ = true;
  std::vector<std::pair<Done, Error>> refused_;
  io::Deferred review_{Callback::to<&LocalJobApi::review>(this)};
  std::map<std::string, std::unique_ptr<Queue>, std::less<>> current_;
  Queues retired_;
};

}  // namespace proxyd::jobs
