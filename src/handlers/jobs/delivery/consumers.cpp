#include "handlers/jobs/delivery/consumers.h"

#include "core/os/random.h"
#include "services/telemetry/redactor.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;
using Total = ipc::JobMetricsWriter::Total;

constexpr uint64_t kMaxJobsPerLease = 64;
// Polling is the only way to see that another runner or queue has freed capacity, or that a trial job has
// reached a server.
constexpr Duration kCapacityPoll = 100ms;
// A shared store is polled for jobs from other machines. A private store is polled only in case the clock has
// stepped.
constexpr Duration kSharedStorePoll = 200ms;
constexpr Duration kOwnStorePoll = 5s;
constexpr Duration kMinPoll = 5ms;
constexpr Duration kPauseAfterError = 1s;
constexpr Duration kRetiredRenewalPeriod = 1s;
constexpr Duration kMinPause = 100ms;
constexpr Duration kMaxPause = 2s;

uint64_t deliveries_of_others(const DeliveryConfig& config) {
  const ipc::Segment& segment = config.pools->registry().local_worker().segment();
  uint64_t total = 0;
  for (const config::JobQueue& other : config.pools->config().jobs) {
    if (&other == config.queue || other.backend != config.queue->backend) continue;
    if (const auto stats = ipc::read_job_metrics(segment, other.name)) total += stats->consumers;
  }
  return total;
}

// The full ID is a credential, so logs show only its start.
std::string_view shown_id(const LeasedJob& job) {
  return job.id().text().substr(0, telemetry::kShownIdDigits);
}

// The job's path may contain another job's ticket, so it is redacted.
std::string describe(const LeasedJob& job, const DeliveryConfig& config) {
  telemetry::Redactor redactor;
  redactor.learn_status_paths(config.pools->config().jobs);
  InlineArena<256> arena;
  return std::string(redactor.redact(job.summary(), arena));
}

}  // namespace

Consumers::Consumers(backend::CallContext& context, ipc::JobMetricsWriter& metrics, CallStore call_store,
                     Callback on_idle)
    : context_(context),
      loop_(context.loop),
      metrics_(metrics),
      call_store_(std::move(call_store)),
      on_idle_(on_idle) {}

void Consumers::set_config(DeliveryConfig config) {
  config_ = std::move(config);
  if (outage_) outage_->paused_until = loop_.now();  // the reload may have fixed the outage
  wake();
}

void Consumers::set_leasing(bool is_leasing) {
  is_leasing_ = is_leasing;
  loop_.defer(update_soon_);
}

void Consumers::wake() {
  next_due_ = loop_.now();
  loop_.defer(update_soon_);
}

size_t Consumers::interrupt() {
  is_leasing_ = false;
  size_t count = 0;
  for (const auto& [id, job] : jobs_) count += job->interrupt() ? 1 : 0;
  return count;
}

void Consumers::call_store(Operation operation, JobApi::Done done) {
  call_store_(std::move(operation), std::move(done));
}

// A retired runner renews leases through its successor, whose `visibility_timeout` is unknown here and may be
// shorter.
Duration Consumers::renewal_period() const {
  return std::min(config_.queue->visibility_timeout / 3, is_leasing_ ? kForever : kRetiredRenewalPeriod);
}

void Consumers::update() {
  if (!is_leasing_ || awaits_lease_) return;
  if (const std::shared_ptr<LeasedJob> trial_job = outage_ ? outage_->trial_job.lock() : nullptr) {
    if (!trial_job->has_reached_server()) return loop_.arm(update_later_, kCapacityPoll);
    outage_.reset();
  }
  const Instant earliest = outage_ ? std::max(next_due_, outage_->paused_until) : next_due_;
  if (loop_.now() < earliest) return loop_.arm_at(update_later_, earliest);
  // These jobs' leases may have expired while the store was down, and a Lease would treat them as abandoned.
  if (std::ranges::any_of(jobs_, [](const auto& held) { return held.second->last_store_call_failed(); }))
    return loop_.arm(update_later_, kCapacityPoll);
  const uint64_t limit = std::min(spare_capacity(), outage_ ? 1 : kMaxJobsPerLease);
  if (limit == 0) return loop_.arm(update_later_, kCapacityPoll);
  lease(static_cast<uint32_t>(limit));
}

uint64_t Consumers::spare_capacity() {
  DeliveryLoad load{.own = metrics_.deliveries()};
  if (config_.backend().slots.is_on()) {
    const std::shared_ptr<backend::Pool>& pool = config_.pools->at(config_.queue->backend);
    const balance::BackendStats stats = pool ? pool->shared().stats(loop_.now()) : balance::BackendStats();
    load.slots = stats.possible_slots;
    load.in_use = stats.in_use;
    load.waiting = stats.waiting;
    load.others = deliveries_of_others(config_);
  }
  return allowed_deliveries(config_.queue->consumers, load);
}

void Consumers::lease(uint32_t limit) {
  const op::Lease asked{LeaseId{os::random_number()}, limit};
  awaits_lease_ = true;
  next_due_ = loop_.now() + kForever;  // so that a wake() before the reply is not lost
  call_store_(asked, [this, asked](Result<Reply> reply) { on_leased(asked, std::move(reply)); });
}

void Consumers::on_leased(const op::Lease& asked, Result<Reply> reply) {
  awaits_lease_ = false;
  Duration wait = kPauseAfterError;
  if (reply) {
    const Duration poll = config_.queue->redis ? kSharedStorePoll : kOwnStorePoll;
    wait = reply->jobs.size() < asked.limit ? std::clamp(reply->next_due, kMinPoll, poll) : Duration();
    for (Job& job : reply->jobs) begin(std::move(job), asked.lease);
  }
  next_due_ = std::min(next_due_, loop_.now() + wait);
  loop_.defer(update_soon_);
  if (is_idle()) on_idle_();
}

void Consumers::begin(Job job, LeaseId lease) {
  // A store that stalled may run a Lease before the waiting renewals, and so return a job that is held here.
  if (const auto held = jobs_.find(job.status.id); held != jobs_.end())
    return held->second->replace_lease(lease);
  // Others may have taken the capacity while the Lease was in flight.
  const bool is_wanted = is_leasing_ && spare_capacity() > 0;
  const auto leased = std::make_shared<LeasedJob>(context_, static_cast<Owner&>(*this), job.status, lease);
  jobs_.emplace(leased->id(), leased);
  metrics_.begin_delivery();
  if (!is_wanted) return leased->return_untried();
  if (outage_) outage_->trial_job = leased;
  leased->deliver(config_, std::move(job));
}

void Consumers::on_attempt_ended(const op::EndLease& outcome) {
  if (!is_leasing_) return;
  outcome.verdict == Verdict::untried ? pause(outcome.error) : outage_.reset();
}

// Frees the job's capacity for queues whose stores work. This queue leases nothing until the job's store
// calls succeed.
void Consumers::on_outcome_unsaved() { metrics_.end_delivery(); }

void Consumers::on_released(LeasedJob& job, const Result<Verdict>& verdict) {
  if (!verdict) {
    warn(concat("the outcome of ", describe(job, config_), " is not stored: ", verdict.error().message));
  } else if (*verdict == Verdict::dead) {
    metrics_.count(Total::dead);
    warn(concat(describe(job, config_), " is dead; `proxyctl jobs show ", shown_id(job), "` says why"));
  } else if (*verdict != Verdict::untried) {
    metrics_.count(*verdict == Verdict::done ? Total::done : Total::retried);
  }
  if (!job.has_unsaved_outcome()) metrics_.end_delivery();
  jobs_.erase(job.id());
  loop_.defer(update_soon_);
  if (is_idle()) on_idle_();
}

void Consumers::pause(std::string_view cause) {
  if (!outage_) {
    outage_.emplace(Outage{});
    warn(concat("jobs are waiting for backend ", config_.backend().name, ": ", cause));
  }
  outage_->trial_job.reset();
  // Attempts that fail during the same pause lengthen it only once.
  if (loop_.now() < outage_->paused_until) return;
  outage_->pause = std::clamp(2 * outage_->pause, kMinPause, kMaxPause);
  outage_->paused_until = loop_.now() + outage_->pause;
}

void Consumers::warn(std::string_view message) {
  if (warnings_.admits(telemetry::Level::warn, loop_.now()))
    warnings_.log(telemetry::Level::warn, concat("job queue ", config_.queue->name, ": ", message));
}

}  // namespace proxyd::jobs
