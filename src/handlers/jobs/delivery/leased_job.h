#pragma once

#include "handlers/jobs/delivery/delivery.h"

namespace proxyd::jobs {

// A job from its lease until that is settled or lost: it delivers the job, and renews the lease meanwhile.
class LeasedJob : Pinned, public std::enable_shared_from_this<LeasedJob> {
 public:
  class Holder {
   public:
    // As JobApi::perform(), wherever the queue's store now is.
    virtual void ask_store(Operation operation, JobApi::Done done) = 0;
    // A reload may change it under a lease.
    virtual Duration renewal_period() const = 0;
    virtual void on_attempt_over(const op::EndLease& outcome) = 0;
    // Once, when it becomes stranded.
    virtual void on_stranded() = 0;
    // The last call, never from inside one of the holder's own. It has the verdict if that was stored.
    virtual void on_released(LeasedJob& job, const Result<Verdict>& settled) = 0;

   protected:
    ~Holder() = default;
  };

  LeasedJob(backend::CallContext& context, Holder& holder, const Status& job, LeaseId lease);

  // Call one of these two, once a shared pointer owns it.
  void deliver(DeliveryConfig config, Job job);
  void give_back() { settle({.verdict = Verdict::untried}); }
  // True if an attempt was in progress.
  bool cut();
  // The store has given the job to this consumer again. The attempt goes on under the new lease.
  void adopt(LeaseId lease);

  const Id& id() const { return id_; }
  // The store gave an error for its last question.
  bool is_out_of_touch() const { return is_out_of_touch_; }
  // Its attempt is over, and the store has given an error for the outcome, which it may yet have stored.
  bool is_stranded() const { return is_stranded_; }
  const std::string& summary() const { return summary_; }  // escaped for the log
  bool has_reached_server() const { return delivery_ && delivery_->has_reached_server(); }

 private:
  void renew();
  void on_renewed(const Result<Reply>& reply);
  void renew_later();
  void settle(op::EndLease outcome);
  void send_outcome();
  void on_settled(const Result<Reply>& reply);
  void ask(Operation operation, void (LeasedJob::*on_reply)(const Result<Reply>&));

  backend::CallContext& context_;
  Holder& holder_;
  Id id_;
  LeaseId lease_;
  std::string summary_;
  bool is_out_of_touch_ = false;
  Instant resend_until_;
  std::optional<op::EndLease> outcome_;
  bool is_stranded_ = false;
  Timer renewal_{Callback::to<&LeasedJob::renew>(this)};
  Timer resend_{Callback::to<&LeasedJob::send_outcome>(this)};
  std::optional<Delivery> delivery_;
};

}  // namespace proxyd::jobs
