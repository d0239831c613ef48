#pragma once

#include "handlers/jobs/delivery/delivery.h"

namespace proxyd::jobs {

// Holds a job until its lease is ended or lost. It delivers the job, renews the lease meanwhile, and stores
// the outcome.
class LeasedJob : Pinned, public std::enable_shared_from_this<LeasedJob> {
 public:
  // What a LeasedJob needs from the object that owns it.
  class Owner {
   public:
    // Works like JobApi::perform(), on whichever runner has the queue's store.
    virtual void call_store(Operation operation, JobApi::Done done) = 0;
    // A reload may change the period during a lease.
    virtual Duration renewal_period() const = 0;
    virtual void on_attempt_ended(const op::EndLease& outcome) = 0;
    // Called once, when has_unsaved_outcome() becomes true.
    virtual void on_outcome_unsaved() = 0;
    // The last callback, never made from inside a call by the owner. `verdict` is an error if the outcome was
    // not stored.
    virtual void on_released(LeasedJob& job, const Result<Verdict>& verdict) = 0;

   protected:
    ~Owner() = default;
  };

  LeasedJob(backend::CallContext& context, Owner& owner, const Status& job, LeaseId lease);

  // Call one of the next two, after a shared_ptr owns this object.
  void deliver(DeliveryConfig config, Job job);
  void return_untried() { end_lease({.verdict = Verdict::untried}); }
  // Interrupts the attempt. Returns false if none was in progress.
  bool interrupt();
  // Call when the store has leased the job to this consumer again. The attempt continues under the new lease.
  void replace_lease(LeaseId lease);

  const Id& id() const { return id_; }
  bool last_store_call_failed() const { return last_store_call_failed_; }
  // True if the attempt has ended and storing its outcome gave an error. The store may have saved the outcome
  // anyway.
  bool has_unsaved_outcome() const { return has_unsaved_outcome_; }
  const std::string& summary() const { return summary_; }  // escaped for the log
  bool has_reached_server() const { return delivery_ && delivery_->has_reached_server(); }

 private:
  void renew();
  void on_renewed(const Result<Reply>& reply);
  void renew_later();
  void end_lease(op::EndLease outcome);
  void send_outcome();
  void on_lease_ended(const Result<Reply>& reply);
  void call_store(Operation operation, void (LeasedJob::*on_reply)(const Result<Reply>&));

  backend::CallContext& context_;
  Owner& owner_;
  Id id_;
  LeaseId lease_;
  std::string summary_;
  bool last_store_call_failed_ = false;
  Instant resend_until_;
  std::optional<op::EndLease> outcome_;
  bool has_unsaved_outcome_ = false;
  Timer renewal_{Callback::to<&LeasedJob::renew>(this)};
  Timer resend_{Callback::to<&LeasedJob::send_outcome>(this)};
  std::optional<Delivery> delivery_;
};

}  // namespace proxyd::jobs
