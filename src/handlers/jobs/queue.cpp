#include "handlers/jobs/queue.h"

#include <sys/stat.h>

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

constexpr Duration kMaintenancePeriod = 1s;
constexpr Duration kStatsDelay = 50ms;

// What the queue must do if an operation succeeds. Computed before the operation is moved to the store.
struct Effects {
  explicit Effects(const Operation& operation) {
    const auto* submit = std::get_if<op::Submit>(&operation);
    const auto* end_lease = std::get_if<op::EndLease>(&operation);
    if (submit != nullptr) submitted = submit->id;
    queues_a_job =
        submit != nullptr || std::holds_alternative<op::Retry>(operation) ||
        (end_lease != nullptr && end_lease->verdict != Verdict::done && end_lease->verdict != Verdict::dead);
    is_lease = std::holds_alternative<op::Lease>(operation);
    changes_stats = queues_a_job || end_lease != nullptr || std::holds_alternative<op::Cancel>(operation) ||
                    std::holds_alternative<op::Purge>(operation);
  }

  std::optional<Id> submitted;
  bool queues_a_job;
  bool is_lease;
  bool changes_stats;
};

StoreThread::Open make_opener(const StoreLocation& location, const os::SharedFd& jobs_dir) {
  return [location, jobs_dir]() -> Result<StorePtr> {
    if (location.redis) return open_redis_store(*location.redis, location.name);
    if (!jobs_dir) return Error{"there is no folder for jobs; check `state_dir`, and reload"};
    return open_sqlite_store(jobs_dir, location.name);
  };
}

}  // namespace

StoreLocation::StoreLocation(const config::JobQueue& queue, const os::SharedFd& jobs_dir)
    : name(queue.name), redis(queue.redis) {
  struct stat folder {};
  if (redis || !jobs_dir || ::fstat(jobs_dir->get(), &folder) != 0) return;
  device = folder.st_dev;
  inode = folder.st_ino;
}

Queue::Queue(backend::CallContext& context, StoreLocation location, const os::SharedFd& jobs_dir,
             std::shared_ptr<ipc::JobMetricsWriter> metrics, Callback on_change)
    : loop_(context.loop),
      location_(std::move(location)),
      metrics_(std::move(metrics)),
      on_change_(on_change),
      store_thread_(loop_, location_.name, make_opener(location_, jobs_dir),
                    Callback::to<&Queue::on_store_changed>(this)),
      consumers_(context, *metrics_, std::bind_front(&Queue::perform_for_consumer, this), on_change) {}

void Queue::apply(DeliveryConfig config, bool is_leasing) {
  const config::JobQueue& settings = *config.queue;
  store_thread_.set_settings({.size = settings.size,
                              .max_store = settings.max_store,
                              .visibility_timeout = settings.visibility_timeout,
                              .keep = settings.keep,
                              .is_durable = settings.durable});
  consumers_.set_config(std::move(config));
  consumers_.set_leasing(is_leasing);
  is_current_ = true;
  schedule_maintenance({});
}

void Queue::retire() {
  is_current_ = false;
  consumers_.set_leasing(false);
}

void Queue::close(JobApi* successor) {
  retire();
  successor_ = successor;
  store_thread_.close();
}

void Queue::perform(Operation operation, JobApi::Done done) {
  const Effects effects(operation);
  store_thread_.perform(std::move(operation), [this, effects, done = std::move(done)](Result<Reply> reply) {
    if (reply && reply->outcome == Outcome::ok) {
      const bool gave_jobs = !reply->jobs.empty();
      if (gave_jobs && reply->jobs.front().status.id == effects.submitted)
        metrics_->count(ipc::JobMetricsWriter::Total::accepted);
      if (effects.queues_a_job) consumers_.wake();
      if (effects.changes_stats || (effects.is_lease && gave_jobs)) schedule_maintenance(kStatsDelay);
    }
    done(std::move(reply));
  });
}

void Queue::perform_for_consumer(Operation operation, JobApi::Done done) {
  if (successor_ != nullptr)
    return successor_->perform(location_.name, std::move(operation), std::move(done));
  perform(std::move(operation), std::move(done));
}

void Queue::on_store_changed() {
  if (store_thread_.is_open()) {
    consumers_.wake();
    schedule_maintenance({});
  } else if (is_current_) {
    metrics_->mark_store_down();
  }
  on_change_();
}

void Queue::schedule_maintenance(Duration delay) {
  if (!maintenance_timer_.armed() || maintenance_timer_.deadline() > loop_.now() + delay)
    loop_.arm(maintenance_timer_, delay);
}

void Queue::maintain() {
  if (!is_current_) return;
  if (is_maintaining_) return schedule_maintenance(kStatsDelay);
  is_maintaining_ = true;
  store_thread_.perform(op::Maintain{}, [this](const Result<Reply>& reply) { on_maintained(reply); });
}

void Queue::on_maintained(const Result<Reply>& reply) {
  is_maintaining_ = false;
  if (!is_current_) return;
  schedule_maintenance(reply && reply->count >= op::kChunk ? Duration() : kMaintenancePeriod);
  if (!reply) return metrics_->mark_store_down();
  const QueueStats& stats = reply->stats;
  metrics_->publish_store_state({.sync_defect = store_thread_.sync_defect(),
                                 .queued = stats.queued,
                                 .running = stats.running,
                                 .dead = stats.dead,
                                 .bytes = stats.bytes,
                                 .oldest = stats.oldest});
}

}  // namespace proxyd::jobs
