#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "process/manager/acme/order.h"
#include "process/manager/authority.h"
#include "process/manager/name_solver.h"

namespace proxyd::manager {

// Something that keeps a name from being ordered, though the name is not at fault.
struct Obstacle {
  Problem problem;
  uint32_t failures = 0;
  std::optional<Time> next_attempt;
  bool operator==(const Obstacle&) const = default;
};

// One name's certificate and its stored state. It says which job is next, and does that job when it is told
// to.
class ManagedName final : Pinned, Order::Owner, NameSolver::Owner {
 public:
  enum class Job : uint8_t { load, save, sign_locally, order, ask_renewal_info };
  struct Plan {
    bool needs_authority() const { return job == Job::order || job == Job::ask_renewal_info; }

    Job job;
    Time at;
  };
  // It gets the new certificate's expiry.
  using Renewed = std::function<void(const Result<Time>&)>;

  // `known` is a certificate for the name that is already in memory, or null. `on_idle` is called when a job
  // ends, and must not destroy the name.
  ManagedName(const Context& context, Authority& authority, const std::string& name, CertificatePtr known,
              Callback on_idle);
  ~ManagedName();

  const std::string& name() const { return place_.name; }
  const CertificatePtr& certificate() const { return certificate_; }
  // The job in progress.
  std::optional<Job> job() const { return job_; }
  Plan plan() const;
  // A job that needs the authority may start only while that is ready.
  void start(Job job);

  // Makes the name due now, unless the authority has demanded a wait, or joins an order in progress.
  void renew(Renewed done);
  bool is_forced() const { return !awaiting_renewal_.empty(); }
  // Ends each renew() with this error.
  void refuse_renewal(const Problem& problem, std::optional<Time> next_attempt);
  void set_obstacle(const std::optional<Obstacle>& obstacle);

 private:
  // Null unless the certificate is from the name's present authority.
  const Certificate* own_certificate() const;
  Time next_order() const;

  void on_loaded(Result<Store::Name> loaded);
  void begin_order();
  void on_order_created(const std::string& url) override;
  void on_order_finished(const Order::Outcome& outcome) override;
  std::optional<Failure> accept_chain(const std::string& chain);
  void take_certificate(CertificatePtr certificate);
  void take_failure(Failure failure);
  void on_renewal_info(const Reply& reply);

  void on_challenge_changed() override { publish(); }
  Storage::Handle save_record(std::function<void()> then) override;
  Storage::Handle save(NameRecord record, std::function<void()> then);
  void note_storage(const Result<>& outcome);
  void save_and_finish();
  void finish();
  void publish();

  const Context& context_;
  Authority& authority_;
  Place place_;
  Callback on_idle_;
  CertificatePtr certificate_;
  CertificatePtr stored_;     // the last that is known to be on disk
  CertificatePtr published_;  // the last that the workers were sent
  NameRecord record_;
  bool is_loaded_ = false;
  std::optional<Obstacle> obstacle_;
  std::optional<Obstacle> storage_failure_;
  std::vector<Renewed> awaiting_renewal_;
  std::vector<Renewed> awaiting_delivery_;
  int fresh_starts_ = 0;  // since an order last ended in any other way

  std::optional<Job> job_;
  std::optional<PrivateKey> order_key_;
  Storage::Handle operation_;
  Publisher::Handle delivery_;
  NameSolver solver_{context_, place_.name, record_, *this};
  std::unique_ptr<Call> call_;
  std::unique_ptr<Order> order_;
};

}  // namespace proxyd::manager
