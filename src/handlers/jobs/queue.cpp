#include "handlers/jobs/queue.h"

#include <sys/stat.h>

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;

constexpr Duration kTendingPeriod = 1s;
constexpr Duration kFiguresDelay = 50ms;

// What follows from an operation that succeeds.
struct Effects {
  explicit Effects(const Operation& operation) {
    const auto* submit = std::get_if<op::Submit>(&operation);
    const auto* settle = std::get_if<op::EndLease>(&operation);
    if (submit != nullptr) submitted = submit->id;
    queues_a_job =
        submit != nullptr || std::holds_alternative<op::Retry>(operation) ||
        (settle != nullptr && settle->verdict != Verdict::done && settle->verdict != Verdict::dead);
    is_lease = std::holds_alternative<op::Lease>(operation);
    changes_stats = queues_a_job || settle != nullptr || std::holds_alternative<op::Cancel>(operation) ||
                    std::holds_alternative<op::Purge>(operation);
  }

  std::optional<Id> submitted;
  bool queues_a_job;
  bool is_lease;
  bool changes_stats;
};

StoreThread::Open opener_of(const StoreLocation& location, const os::SharedFd& jobs_dir) {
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
             std::shared_ptr<ipc::JobLedger> ledger, Callback on_change)
    : loop_(context.loop),
      location_(std::move(location)),
      ledger_(std::move(ledger)),
      on_change_(on_change),
      store_thread_(loop_, location_.name, opener_of(location_, jobs_dir),
                    Callback::to<&Queue::on_store_changed>(this)),
      consumers_(context, *ledger_, std::bind_front(&Queue::perform_for_consumer, this), on_change) {}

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
  tend_within({});
}

void Queue::retire() {
  is_current_ = false;
  consumers_.set_leasing(false);
}

void Queue::close(JobApi* elsewhere) {
  retire();
  elsewhere_ = elsewhere;
  store_thread_.close();
}

void Queue::perform(Operation operation, JobApi::Done done) {
  const Effects effects(operation);
  store_thread_.perform(std::move(operation), [this, effects, done = std::move(done)](Result<Reply> reply) {
    if (reply && reply->outcome == Outcome::ok) {
      const bool gave_jobs = !reply->jobs.empty();
      if (gave_jobs && reply->jobs.front().status.id == effects.submitted)
        ledger_->count(ipc::JobLedger::Total::accepted);
      if (effects.queues_a_job) consumers_.wake();
      if (effects.changes_stats || (effects.is_lease && gave_jobs)) tend_within(kFiguresDelay);
    }
    done(std::move(reply));
  });
}

void Queue::perform_for_consumer(Operation operation, JobApi::Done done) {
  if (elsewhere_ != nullptr)
    return elsewhere_->perform(location_.name, std::move(operation), std::move(done));
  perform(std::move(operation), std::move(done));
}

void Queue::on_store_changed() {
  if (store_thread_.is_open()) {
    consumers_.wake();
    tend_within({});
  } else if (is_current_) {
    ledger_->show_down();
  }
  on_change_();
}

void Queue::tend_within(Duration delay) {
  if (!tending_.armed() || tending_.deadline() > loop_.now() + delay) loop_.arm(tending_, delay);
}

void Queue::tend() {
  if (!is_current_) return;
  if (awaits_tending_) return tend_within(kFiguresDelay);
  awaits_tending_ = true;
  store_thread_.perform(op::Maintain{}, [this](const Result<Reply>& reply) { on_tended(reply); });
}

void Queue::on_tended(const Result<Reply>& reply) {
  awaits_tending_ = false;
  if (!is_current_) return;
  tend_within(reply && reply->count >= op::kChunk ? Duration() : kTendingPeriod);
  if (!reply) return ledger_->show_down();
  const QueueStats& stats = reply->stats;
  ledger_->show_store({.sync_defect = store_thread_.sync_defect(),
                       .queued = stats.queued,
                       .running = stats.running,
                       .dead = stats.dead,
                       .bytes = stats.bytes,
                       .oldest = stats.oldest});
}

}  // namespace proxyd::jobs
