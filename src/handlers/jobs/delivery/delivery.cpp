#include "handlers/jobs/delivery/delivery.h"

#include "config/quantity.h"
#include "core/os/client_key.h"
#include "core/os/random.h"
#include "handlers/backend/faults.h"
#include "handlers/jobs/content.h"

namespace proxyd::jobs {
namespace {

uint64_t client_hash_of(const http::RequestHead& request) {
  const auto client = os::IpAddress::parse(request.fields.value_of(http::FieldId::x_real_ip));
  return client ? os::key_of(*client) : 0;
}

std::string describe(const http::Fault& fault) {
  if (fault.system_code == 0) return std::string(fault.cause);
  return concat(fault.cause, ": ", describe_errno(fault.system_code));
}

}  // namespace

Delivery::Delivery(backend::CallContext& context, DeliveryConfig config, Job job, Done done)
    : context_(context), config_(std::move(config)), job_(std::move(job)), done_(std::move(done)) {}

void Delivery::start() {
  if (exceeds_hard_attempt_limit(*config_.queue, job_.status.attempts))
    return finish({.verdict = Verdict::dead, .error = "its attempts ran out, and the last was cut short"});
  if (!unpack(job_.content.head, request_))
    return finish({.verdict = Verdict::dead, .error = "the stored request is damaged"});
  prepare_for_delivery(request_, job_.status, job_.content.body.size());
  const std::shared_ptr<backend::Pool>& pool = config_.pools->at(config_.queue->backend);
  if (!pool) return abort(backend::faults::kOutOfResources);
  began_ = context_.loop.now();
  context_.loop.arm(timeout_, config_.queue->timeout);
  call_.reset(new backend::Call(context_, pool, *this,
                                {.settings = config_.backend(),
                                 .request = request_,
                                 .trace = trace_,
                                 .response_timeout = config_.queue->timeout,
                                 .priority = config::Priority::background,
                                 .client_hash = client_hash_of(request_),
                                 .fair_hash = client_hash_of(request_),
                                 .ends_after_body = true,
                                 .other_successes = config_.queue->success}));
  call_->start();
}

void Delivery::interrupt() {
  if (!done_) return;
  finish({.verdict = has_reached_server() ? Verdict::retry : Verdict::untried,
          .error = "proxyd stopped during the attempt"});
}

bool Delivery::has_reached_server() const {
  return trace_.reached_server || answered_.answer_status != 0 || body_sent_ > 0 ||
         (call_ && call_->keeps_server_busy());
}

http::BodyRead Delivery::read_body(size_t max_size) {
  const std::string_view piece =
      std::string_view(job_.content.body).substr(body_sent_, std::min(max_size, kBulkSize));
  if (piece.empty()) return {http::BodyRead::Kind::end};
  body_sent_ += piece.size();
  return {http::BodyRead::Kind::data, Slice::copy_of(piece)};
}

bool Delivery::rewind_body() {
  body_sent_ = 0;
  return true;
}

void Delivery::send_head(http::ResponseHead& head) {
  if (head.is_interim()) return;
  answered_.answer_status = head.status;
  answered_.verdict = apply_attempt_limit(verdict_for(*config_.queue, head.status));
  if (answered_.verdict != Verdict::done) answered_.error = concat("the backend answered ", head.status);
  if (answered_.verdict == Verdict::retry) {
    retry_after_ = parse_retry_after(head.fields.joined("Retry-After"), context_.loop.wall_time());
  } else {
    answered_.answer_state = AnswerState::kept;
    answered_.answer.head = pack(head);
  }
}

void Delivery::send_data(Slice bytes) {
  if (answered_.answer_state != AnswerState::kept) return;
  if (answered_.answer.body.size() + bytes.size() <= config_.queue->max_result.bytes) {
    answered_.answer.body += bytes.view();
  } else {
    answered_.answer_state = AnswerState::too_large;
    std::exchange(answered_.answer, {});  // unlike an assignment, this frees the memory
  }
}

void Delivery::send_end(const http::Fields& /*trailers*/) {
  if (answered_.verdict == Verdict::retry)
    answered_.delay = retry_delay(*config_.queue, job_.status.attempts, retry_after_, os::random_number());
  finish(std::move(answered_));
}

void Delivery::abort(const http::Fault& fault) {
  if (fault.kind == http::FaultKind::response_timeout) return on_timeout();
  fail(trace_.reached_server, describe(fault));
}

// Time spent waiting for a slot has its own limit, and does not count towards the timeout.
void Delivery::on_timeout() {
  const Duration allowed = config_.queue->timeout;
  if (call_->is_queued()) return context_.loop.arm(timeout_, allowed);
  const Instant deadline = began_ + trace_.queued + allowed;
  if (context_.loop.now() < deadline) return context_.loop.arm_at(timeout_, deadline);
  fail(has_reached_server(),
       concat("no complete answer within the timeout of ", config::format_duration(allowed)));
}

void Delivery::fail(bool reached_server, std::string error) {
  op::EndLease outcome{.verdict = reached_server ? apply_attempt_limit(Verdict::retry) : Verdict::untried,
                       .error = std::move(error)};
  if (outcome.verdict == Verdict::retry)
    outcome.delay = retry_delay(*config_.queue, job_.status.attempts, retry_after_, os::random_number());
  finish(std::move(outcome));
}

Verdict Delivery::apply_attempt_limit(Verdict verdict) const {
  return verdict == Verdict::retry && job_.status.attempts >= config_.queue->attempts ? Verdict::dead
                                                                                      : verdict;
}

void Delivery::finish(op::EndLease outcome) {
  call_.reset();
  timeout_.cancel();
  std::exchange(done_, {})(std::move(outcome));
}

}  // namespace proxyd::jobs
