#pragma once

#include <map>

#include "core/ipc/job_metrics_writer.h"
#include "handlers/jobs/delivery/leased_job.h"
#include "services/telemetry/log.h"

namespace proxyd::jobs {

// Leases and delivers one queue's jobs, as many at once as capacity allows. While the backend is unreachable,
// it tries one job at a time, with growing pauses.
class Consumers final : Pinned, LeasedJob::Owner {
 public:
  using CallStore = std::function<void(Operation, JobApi::Done)>;

  // `on_idle` must not destroy this object. `call_store` must not reply to a Lease after it is destroyed.
  Consumers(backend::CallContext& context, ipc::JobMetricsWriter& metrics, CallStore call_store,
            Callback on_idle);

  // Applies to attempts that start after this call.
  void set_config(DeliveryConfig config);
  void set_leasing(bool is_leasing);
  // Call when a job may have become due.
  void wake();
  // Stops leasing and interrupts every attempt. Returns the number of attempts interrupted.
  size_t interrupt();

  size_t in_flight() const { return jobs_.size(); }
  bool is_idle() const { return jobs_.empty() && !awaits_lease_; }

 private:
  // The backoff state while the backend is unreachable.
  struct Outage {
    Duration pause{};
    Instant paused_until;
    std::weak_ptr<LeasedJob> trial_job;
  };

  void call_store(Operation operation, JobApi::Done done) override;
  Duration renewal_period() const override;
  void on_attempt_ended(const op::EndLease& outcome) override;
  void on_outcome_unsaved() override;
  void on_released(LeasedJob& job, const Result<Verdict>& verdict) override;

  void update();
  uint64_t spare_capacity();
  void lease(uint32_t limit);
  void on_leased(const op::Lease& asked, Result<Reply> reply);
  void begin(Job job, LeaseId lease);
  void pause(std::string_view cause);
  void warn(std::string_view message);

  backend::CallContext& context_;
  io::Loop& loop_;
  ipc::JobMetricsWriter& metrics_;
  CallStore call_store_;
  Callback on_idle_;
  DeliveryConfig config_;
  bool is_leasing_ = false;
  bool awaits_lease_ = false;
  Instant next_due_;  // a Lease before this time would return nothing
  std::optional<Outage> outage_;
  telemetry::Throttle warnings_;
  io::Deferred update_soon_{Callback::to<&Consumers::update>(this)};
  Timer update_later_{Callback::to<&Consumers::update>(this)};
  std::map<Id, std::shared_ptr<LeasedJob>> jobs_;
};

}  // namespace proxyd::jobs
