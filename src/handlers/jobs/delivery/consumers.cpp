#include "handlers/jobs/delivery/consumers.h"

#include "core/os/random.h"
#include "services/telemetry/redactor.h"

namespace proxyd::jobs {
namespace {

using namespace std::chrono_literals;
using Total = ipc::JobLedger::Total;

constexpr uint64_t kMostInLease = 64;
// Nothing announces room that another runner or queue has made, or a probe that has got through.
constexpr Duration kRoomPoll = 100ms;
// Nor a job from another machine. In a store of its own, only a step of the clock goes unannounced.
constexpr Duration kSharedStorePoll = 200ms;
constexpr Duration kOwnStorePoll = 5s;
constexpr Duration kShortestPoll = 5ms;
constexpr Duration kPauseAfterError = 1s;
constexpr Duration kRetiredRenewalPeriod = 1s;
constexpr Duration kShortestPause = 100ms;
constexpr Duration kLongestPause = 2s;

uint64_t deliveries_of_others(const DeliveryConfig& config) {
  const ipc::Segment& segment = config.pools->registry().member().segment();
  uint64_t total = 0;
  for (const config::JobQueue& other : config.pools->config().jobs) {
    if (&other == config.queue || other.backend != config.queue->backend) continue;
    if (const auto figures = ipc::read_job_figures(segment, other.name)) total += figures->consumers;
  }
  return total;
}

// The whole ID is a credential.
std::string_view shown_id(const LeasedJob& job) {
  return job.id().text().substr(0, telemetry::kShownIdDigits);
}

// The job's path may hold another's ticket.
std::string describe(const LeasedJob& job, const DeliveryConfig& config) {
  telemetry::Redactor redactor;
  redactor.learn_status_paths(config.pools->config().jobs);
  InlineArena<256> arena;
  return std::string(redactor.redact(job.summary(), arena));
}

}  // namespace

Consumers::Consumers(backend::CallContext& context, ipc::JobLedger& ledger, AskStore ask_store,
                     Callback on_idle)
    : context_(context),
      loop_(context.loop),
      ledger_(ledger),
      ask_store_(std::move(ask_store)),
      on_idle_(on_idle) {}

void Consumers::set_config(DeliveryConfig config) {
  config_ = std::move(config);
  if (outage_) outage_->paused_until = loop_.now();  // the reload may be the cure
  wake();
}

void Consumers::set_leasing(bool is_leasing) {
  is_leasing_ = is_leasing;
  loop_.defer(review_soon_);
}

void Consumers::wake() {
  next_due_ = loop_.now();
  loop_.defer(review_soon_);
}

size_t Consumers::cut() {
  is_leasing_ = false;
  size_t count = 0;
  for (const auto& [id, job] : jobs_) count += job->cut() ? 1 : 0;
  return count;
}

void Consumers::ask_store(Operation operation, JobApi::Done done) {
  ask_store_(std::move(operation), std::move(done));
}

// A retired runner renews on its successor's terms, which it does not know and which may be shorter.
Duration Consumers::renewal_period() const {
  return std::min(config_.queue->visibility_timeout / 3, is_leasing_ ? kForever : kRetiredRenewalPeriod);
}

void Consumers::review() {
  if (!is_leasing_ || awaits_lease_) return;
  if (const std::shared_ptr<LeasedJob> probe = outage_ ? outage_->probe.lock() : nullptr) {
    if (!probe->has_reached_server()) return loop_.arm(review_later_, kRoomPoll);
    outage_.reset();
  }
  const Instant earliest = outage_ ? std::max(next_due_, outage_->paused_until) : next_due_;
  if (loop_.now() < earliest) return loop_.arm_at(review_later_, earliest);
  // Their leases may have run out while the store was away, and a Lease would take them for abandoned.
  if (std::ranges::any_of(jobs_, [](const auto& held) { return held.second->is_out_of_touch(); }))
    return loop_.arm(review_later_, kRoomPoll);
  const uint64_t most = std::min(room(), outage_ ? 1 : kMostInLease);
  if (most == 0) return loop_.arm(review_later_, kRoomPoll);
  lease(static_cast<uint32_t>(most));
}

uint64_t Consumers::room() {
  Load load{.own = ledger_.deliveries()};
  if (config_.backend().slots != kUnlimited) {
    const std::shared_ptr<backend::Pool>& pool = config_.pools->at(config_.queue->backend);
    const balance::Figures figures = pool ? pool->board().figures(loop_.now()) : balance::Figures();
    load.slots = figures.slots;
    load.in_use = figures.in_use;
    load.waiting = figures.waiting;
    load.others = deliveries_of_others(config_);
  }
  return room_for_deliveries(config_.queue->consumers, load);
}

void Consumers::lease(uint32_t most) {
  const op::Lease asked{LeaseId{os::random_number()}, most};
  awaits_lease_ = true;
  next_due_ = loop_.now() + kForever;  // so that a wake() before the answer is not lost
  ask_store_(asked, [this, asked](Result<Reply> reply) { on_leased(asked, std::move(reply)); });
}

void Consumers::on_leased(const op::Lease& asked, Result<Reply> reply) {
  awaits_lease_ = false;
  Duration wait = kPauseAfterError;
  if (reply) {
    const Duration poll = config_.queue->redis ? kSharedStorePoll : kOwnStorePoll;
    wait = reply->jobs.size() < asked.most ? std::clamp(reply->next_due, kShortestPoll, poll) : Duration();
    for (Job& job : reply->jobs) begin(std::move(job), asked.lease);
  }
  next_due_ = std::min(next_due_, loop_.now() + wait);
  loop_.defer(review_soon_);
  if (is_idle()) on_idle_();
}

void Consumers::begin(Job job, LeaseId lease) {
  // A store that stalled may run a Lease ahead of the renewals that waited with it.
  if (const auto held = jobs_.find(job.status.id); held != jobs_.end()) return held->second->adopt(lease);
  // Others may have taken the room while the store was being asked.
  const bool is_wanted = is_leasing_ && room() > 0;
  const auto leased = std::make_shared<LeasedJob>(context_, static_cast<Holder&>(*this), job.status, lease);
  jobs_.emplace(leased->id(), leased);
  ledger_.begin_delivery();
  if (!is_wanted) return leased->give_back();
  if (outage_) outage_->probe = leased;
  leased->deliver(config_, std::move(job));
}

void Consumers::on_attempt_over(const op::EndLease& outcome) {
  if (!is_leasing_) return;
  outcome.verdict == Verdict::untried ? pause(outcome.error) : outage_.reset();
}

// Its room goes to queues whose stores work. This one leases nothing while a job is out of touch.
void Consumers::on_stranded() { ledger_.end_delivery(); }

void Consumers::on_released(LeasedJob& job, const Result<Verdict>& settled) {
  if (!settled) {
    warn(concat("the outcome of ", describe(job, config_), " is not stored: ", settled.error().message));
  } else if (*settled == Verdict::dead) {
    ledger_.count(Total::dead);
    warn(concat(describe(job, config_), " is dead; `proxyctl jobs show ", shown_id(job), "` says why"));
  } else if (*settled != Verdict::untried) {
    ledger_.count(*settled == Verdict::done ? Total::done : Total::retried);
  }
  if (!job.is_stranded()) ledger_.end_delivery();
  jobs_.erase(job.id());
  loop_.defer(review_soon_);
  if (is_idle()) on_idle_();
}

void Consumers::pause(std::string_view cause) {
  if (!outage_) {
    outage_.emplace(Outage{});
    warn(concat("jobs are waiting for backend ", config_.backend().name, ": ", cause));
  }
  outage_->probe.reset();
  // Those that fail together count once.
  if (loop_.now() < outage_->paused_until) return;
  outage_->pause = std::clamp(2 * outage_->pause, kShortestPause, kLongestPause);
  outage_->paused_until = loop_.now() + outage_->pause;
}

void Consumers::warn(std::string_view message) {
  if (warnings_.admits(telemetry::Level::warn, loop_.now()))
    warnings_.log(telemetry::Level::warn, concat("job queue ", config_.queue->name, ": ", message));
}

}  // namespace proxyd::jobs
