#include "handlers/jobs/delivery/leased_job.h"

#include "services/telemetry/escape.h"

namespace proxyd::jobs {
namespace {

constexpr Duration kResendPause = std::chrono::milliseconds(200);
// Resending is worthwhile for this long because stores accept the outcome of an expired lease, and a lost
// outcome means a second delivery.
constexpr Duration kMaxResendTime = std::chrono::hours(1);

std::string loggable(std::string_view summary) {
  std::string text;
  telemetry::append_escaped(text, summary, telemetry::Escape::quoted, kKiB);
  return text;
}

Error lease_lost() { return {"its lease has passed to another consumer, or its queue to another store"}; }

}  // namespace

LeasedJob::LeasedJob(backend::CallContext& context, Owner& owner, const Status& job, LeaseId lease)
    : context_(context), owner_(owner), id_(job.id), lease_(lease), summary_(loggable(job.summary)) {
  renew_later();
}

void LeasedJob::deliver(DeliveryConfig config, Job job) {
  delivery_.emplace(context_, std::move(config), std::move(job), [this](op::EndLease outcome) {
    owner_.on_attempt_ended(outcome);
    end_lease(std::move(outcome));
  });
  delivery_->start();
}

bool LeasedJob::interrupt() {
  if (outcome_ || !delivery_) return false;
  delivery_->interrupt();
  return true;
}

void LeasedJob::replace_lease(LeaseId lease) {
  lease_ = lease;
  last_store_call_failed_ = false;
  if (!outcome_) return renew_later();
  resend_.cancel();
  outcome_->lease = lease;
  send_outcome();
}

void LeasedJob::renew() { call_store(op::Renew{id_, lease_}, &LeasedJob::on_renewed); }

// An error does not end the attempt, since an expired lease stays valid until another consumer takes the job.
void LeasedJob::on_renewed(const Result<Reply>& reply) {
  if (outcome_) return;
  if (!reply) return context_.loop.arm(renewal_, std::min(kResendPause, owner_.renewal_period()));
  if (reply->outcome == Outcome::ok) return renew_later();
  owner_.on_released(*this, lease_lost());
}

void LeasedJob::renew_later() { context_.loop.arm(renewal_, owner_.renewal_period()); }

void LeasedJob::end_lease(op::EndLease outcome) {
  renewal_.cancel();
  outcome.id = id_;
  outcome.lease = lease_;
  outcome_ = std::move(outcome);
  resend_until_ = context_.loop.unpaused_now() + kMaxResendTime;
  send_outcome();
}

void LeasedJob::send_outcome() {
  if (outcome_) call_store(*outcome_, &LeasedJob::on_lease_ended);
}

void LeasedJob::on_lease_ended(const Result<Reply>& reply) {
  if (!outcome_) return;
  if (reply && (reply->outcome == Outcome::ok || has_unsaved_outcome_))
    return owner_.on_released(*this, outcome_->verdict);
  if (reply) return owner_.on_released(*this, lease_lost());
  if (context_.loop.unpaused_now() >= resend_until_) return owner_.on_released(*this, reply.error());
  if (!std::exchange(has_unsaved_outcome_, true)) owner_.on_outcome_unsaved();
  context_.loop.arm(resend_, kResendPause);
}

void LeasedJob::call_store(Operation operation, void (LeasedJob::*on_reply)(const Result<Reply>&)) {
  auto done = [weak = weak_from_this(), lease = lease_, on_reply](const Result<Reply>& reply) {
    const std::shared_ptr<LeasedJob> self = weak.lock();
    if (!self || self->lease_ != lease) return;
    self->last_store_call_failed_ = !reply;
    ((*self).*on_reply)(reply);
  };
  owner_.call_store(std::move(operation), std::move(done));
}

}  // namespace proxyd::jobs
