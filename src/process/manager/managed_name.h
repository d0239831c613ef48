#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "process/manager/attempt.h"
#include "process/manager/fleet/shared_name.h"

namespace proxyd::manager {

// Decides which job one name needs next, does that job when it is told to, and publishes the outcome.
class ManagedName final : Pinned, SharedName::Owner {
 public:
  enum class Job : uint8_t { load, save, sign_locally, order, ask_renewal_info };
  static bool needs_authority(Job job) { return job == Job::order || job == Job::ask_renewal_info; }
  struct Plan {
    Job job;
    Time at;
  };
  // It gets the new certificate's expiry, once the master and every worker know the outcome.
  using Renewed = std::function<void(const Result<Time>&)>;

  // `known` is a certificate for the name that is already in memory, or null. `on_idle` is called when a job
  // ends, and must not destroy the name.
  ManagedName(const Context& context, Authority& authority, const std::string& name, CertificatePtr known,
              Callback on_idle);
  ~ManagedName();

  const std::string& name() const { return stored_.place().name; }
  const CertificatePtr& certificate() const { return stored_.certificate(); }
  bool has_valid_certificate() const { return stored_.has_valid_certificate(); }
  // The job in progress.
  std::optional<Job> job() const { return job_; }
  Plan plan() const;
  // A job that needs the authority may start only while that is ready.
  void start(Job job);

  // Makes the name due now, unless the authority has demanded a wait, or joins an order in progress.
  void renew(Renewed done);
  bool is_forced() const { return !renewals_.empty(); }
  // An obstacle also ends each renew().
  void set_obstacle(const std::optional<Obstacle>& obstacle);

 private:
  Time next_order() const;
  Plan plan_order(Time at) const;
  void on_lease_decided();
  void start_attempt();
  void on_attempt_ended(Attempt::Ending ending);
  bool make_way() override;
  void on_fleet_news(SharedName::News news) override;
  void ask_renewal_info();
  void on_renewal_info(const Reply& reply);
  void save_and_finish(bool is_certified = false);
  void finish(bool is_certified = false);
  void refuse_renewals(const Problem& problem, std::optional<Time> next_attempt);
  void answer_renewals(const Result<Time>& outcome);
  void publish();

  const Context& context_;
  Authority& authority_;
  Callback on_idle_;
  StoredName stored_;
  std::unique_ptr<SharedName> shared_;  // null unless the name is shared with a fleet
  CertificatePtr published_;            // the last certificate that the workers were sent
  std::optional<Obstacle> obstacle_;
  std::vector<Renewed> renewals_;
  std::vector<std::function<void()>> answers_;  // to renewals, until `delivery_`
  Publisher::Handle delivery_;
  int restarts_ = 0;  // attempts in a row that ended so
  bool is_leaving_ = false;

  std::optional<Job> job_;
  Storage::Handle operation_;
  NameSolver solver_{context_, stored_, shared_ ? &shared_->lease() : nullptr,
                     Callback::to<&ManagedName::publish>(this)};
  std::unique_ptr<Call> call_;
  std::unique_ptr<Attempt> attempt_;
};

}  // namespace proxyd::manager
