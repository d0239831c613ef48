#include "handlers/jobs/delivery/leased_job.h"

#include "services/telemetry/escape.h"

namespace proxyd::jobs {
namespace {

constexpr Duration kResendPause = std::chrono::milliseconds(200);
// Stores accept the outcome of a lease that has run out, and to drop it means delivering the job again.
constexpr Duration kLongestResending = std::chrono::hours(1);

std::string loggable(std::string_view summary) {
  std::string text;
  telemetry::append_escaped(text, summary, telemetry::Escape::quoted, kKiB);
  return text;
}

Error lease_lost() { return {"its lease has passed to another consumer, or its queue to another store"}; }

}  // namespace

LeasedJob::LeasedJob(backend::CallContext& context, Holder& holder, const Status& job, LeaseId lease)
    : context_(context), holder_(holder), id_(job.id), lease_(lease), summary_(loggable(job.summary)) {
  renew_later();
}

void LeasedJob::deliver(DeliveryConfig config, Job job) {
  delivery_.emplace(context_, std::move(config), std::move(job), [this](op::EndLease outcome) {
    holder_.on_attempt_over(outcome);
    settle(std::move(outcome));
  });
  delivery_->start();
}

bool LeasedJob::cut() {
  if (outcome_ || !delivery_) return false;
  delivery_->cut();
  return true;
}

void LeasedJob::adopt(LeaseId lease) {
  lease_ = lease;
  is_out_of_touch_ = false;
  if (!outcome_) return renew_later();
  resend_.cancel();
  outcome_->lease = lease;
  send_outcome();
}

void LeasedJob::renew() { ask(op::Renew{id_, lease_}, &LeasedJob::on_renewed); }

// An error does not end the attempt: a lease that has run out is still good until another takes the job.
void LeasedJob::on_renewed(const Result<Reply>& reply) {
  if (outcome_) return;
  if (!reply) return context_.loop.arm(renewal_, std::min(kResendPause, holder_.renewal_period()));
  if (reply->outcome == Outcome::ok) return renew_later();
  holder_.on_released(*this, lease_lost());
}

void LeasedJob::renew_later() { context_.loop.arm(renewal_, holder_.renewal_period()); }

void LeasedJob::settle(op::EndLease outcome) {
  renewal_.cancel();
  outcome.id = id_;
  outcome.lease = lease_;
  outcome_ = std::move(outcome);
  resend_until_ = context_.loop.unpaused_now() + kLongestResending;
  send_outcome();
}

void LeasedJob::send_outcome() {
  if (outcome_) ask(*outcome_, &LeasedJob::on_settled);
}

void LeasedJob::on_settled(const Result<Reply>& reply) {
  if (!outcome_) return;
  if (reply && (reply->outcome == Outcome::ok || is_stranded_))
    return holder_.on_released(*this, outcome_->verdict);
  if (reply) return holder_.on_released(*this, lease_lost());
  if (context_.loop.unpaused_now() >= resend_until_) return holder_.on_released(*this, reply.error());
  if (!std::exchange(is_stranded_, true)) holder_.on_stranded();
  context_.loop.arm(resend_, kResendPause);
}

void LeasedJob::ask(Operation operation, void (LeasedJob::*on_reply)(const Result<Reply>&)) {
  auto done = [weak = weak_from_this(), lease = lease_, on_reply](const Result<Reply>& reply) {
    const std::shared_ptr<LeasedJob> self = weak.lock();
    if (!self || self->lease_ != lease) return;
    self->is_out_of_touch_ = !reply;
    ((*self).*on_reply)(reply);
  };
  holder_.ask_store(std::move(operation), std::move(done));
}

}  // namespace proxyd::jobs
