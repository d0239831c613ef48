#pragma once

#include <map>

#include "core/ipc/job_ledger.h"
#include "handlers/jobs/delivery/leased_job.h"
#include "services/telemetry/log.h"

namespace proxyd::jobs {

// One queue's deliveries. It leases as many jobs as there is room for, and only one at a time, with pauses,
// while the backend cannot be reached.
class Consumers final : Pinned, LeasedJob::Holder {
 public:
  using AskStore = std::function<void(Operation, JobApi::Done)>;

  // `on_idle` may not destroy it. The answer to a Lease comes only while it lives.
  Consumers(backend::CallContext& context, ipc::JobLedger& ledger, AskStore ask_store, Callback on_idle);

  // For the attempts that begin from here on.
  void set_config(DeliveryConfig config);
  void set_leasing(bool is_leasing);
  // A job may have become due.
  void wake();
  // Returns how many attempts it ended.
  size_t cut();

  size_t in_flight() const { return jobs_.size(); }
  bool is_idle() const { return jobs_.empty() && !awaits_lease_; }

 private:
  struct Outage {
    Duration pause{};
    Instant paused_until;
    std::weak_ptr<LeasedJob> probe;
  };

  void ask_store(Operation operation, JobApi::Done done) override;
  Duration renewal_period() const override;
  void on_attempt_over(const op::EndLease& outcome) override;
  void on_stranded() override;
  void on_released(LeasedJob& job, const Result<Verdict>& settled) override;

  void review();
  uint64_t room();
  void lease(uint32_t most);
  void on_leased(const op::Lease& asked, Result<Reply> reply);
  void begin(Job job, LeaseId lease);
  void pause(std::string_view cause);
  void warn(std::string_view message);

  backend::CallContext& context_;
  io::Loop& loop_;
  ipc::JobLedger& ledger_;
  AskStore ask_store_;
  Callback on_idle_;
  DeliveryConfig config_;
  bool is_leasing_ = false;
  bool awaits_lease_ = false;
  Instant next_due_;  // before this, a Lease would give nothing
  std::optional<Outage> outage_;
  telemetry::Throttle warnings_;
  io::Deferred review_soon_{Callback::to<&Consumers::review>(this)};
  Timer review_later_{Callback::to<&Consumers::review>(this)};
  std::map<Id, std::shared_ptr<LeasedJob>> jobs_;
};

}  // namespace proxyd::jobs
