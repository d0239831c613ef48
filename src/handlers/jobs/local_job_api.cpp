#include "handlers/jobs/local_job_api.h"

#include <algorithm>

namespace proxyd::jobs {

LocalJobApi::LocalJobApi(backend::CallContext& context, ipc::LocalWorker& local_worker, Callback on_change)
    : context_(context), local_worker_(local_worker), on_change_(on_change) {}

void LocalJobApi::perform(std::string_view queue, Operation operation, Done done) {
  if (const auto found = current_.find(queue); found != current_.end())
    return found->second->perform(std::move(operation), std::move(done));
  refused_.emplace_back(std::move(done), Error{concat("there is no job queue ", queue), kQueueElsewhere});
  update_soon();
}

void LocalJobApi::apply(const std::shared_ptr<backend::Pools>& pools, const os::SharedFd& jobs_dir) {
  retire_all();
  for (const config::JobQueue& settings : pools->config().jobs) {
    std::unique_ptr<Queue> queue = reuse_or_open({settings, jobs_dir}, jobs_dir);
    queue->apply({pools, &settings}, is_leasing_);
    current_.emplace(settings.name, std::move(queue));
  }
}

void LocalJobApi::stop_leasing() {
  is_leasing_ = false;
  for (const auto& [name, queue] : current_) queue->consumers().set_leasing(false);
}

void LocalJobApi::hand_over(JobApi& successor) {
  retire_all();
  for (const auto& queue : retired_) queue->close(&successor);
}

size_t LocalJobApi::stop() {
  retire_all();
  size_t count = 0;
  for (const auto& queue : retired_) count += queue->consumers().interrupt();
  return count;
}

size_t LocalJobApi::in_flight() const {
  size_t count = 0;
  for (const auto& [name, queue] : current_) count += queue->consumers().in_flight();
  for (const auto& queue : retired_) count += queue->consumers().in_flight();
  return count;
}

bool LocalJobApi::is_idle() const {
  const auto is_idle = [](const std::unique_ptr<Queue>& queue) { return queue->consumers().is_idle(); };
  return std::ranges::all_of(retired_, is_idle) &&
         std::ranges::all_of(current_, [&](const auto& entry) { return is_idle(entry.second); });
}

bool LocalJobApi::has_open_store() const {
  return !current_.empty() ||
         std::ranges::any_of(retired_, [](const auto& queue) { return !queue->store_thread().is_closed(); });
}

bool LocalJobApi::is_locked_out() const {
  return std::ranges::any_of(current_,
                             [](const auto& entry) { return entry.second->store_thread().is_locked_out(); });
}

void LocalJobApi::retire_all() {
  for (auto& [name, queue] : std::exchange(current_, {})) {
    queue->retire();
    retired_.push_back(std::move(queue));
  }
  update_soon();
}

std::unique_ptr<Queue> LocalJobApi::reuse_or_open(StoreLocation location, const os::SharedFd& jobs_dir) {
  std::shared_ptr<ipc::JobMetricsWriter> metrics;
  for (auto place = retired_.begin(); place != retired_.end(); ++place) {
    if ((*place)->location().name == location.name) metrics = (*place)->metrics();
    if ((*place)->location() != location || (*place)->store_thread().is_closing()) continue;
    std::unique_ptr<Queue> queue = std::move(*place);
    retired_.erase(place);
    return queue;
  }
  if (!metrics) metrics = std::make_shared<ipc::JobMetricsWriter>(local_worker_, location.name);
  return std::make_unique<Queue>(context_, std::move(location), jobs_dir, std::move(metrics),
                                 Callback::to<&LocalJobApi::update_soon>(this));
}

void LocalJobApi::update() {
  for (const auto& [done, error] : std::exchange(refused_, {})) done(error);
  for (const auto& queue : retired_) {
    if (queue->consumers().is_idle() && !queue->store_thread().is_closing()) queue->close(nullptr);
  }
  std::erase_if(retired_, [](const auto& queue) {
    return queue->consumers().is_idle() && queue->store_thread().is_closed();
  });
  on_change_();
}

}  // namespace proxyd::jobs
