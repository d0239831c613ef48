#include "frontend/exchange.h"

#include "protocol/http/grpc.h"

namespace proxyd::frontend {
namespace {

constexpr uint16_t kClientLeftStatus = http::kClientLeft.status();
constexpr http::Fault kOldClientCa{http::FaultKind::misdirected,
                                   "this connection is older than the listener's client_ca",
                                   "listeners[].tls"};

}  // namespace

Exchange::Exchange(Context& context, http::ClientStream& client, const ClientInfo& connection, Instant began)
    : context_(context),
      client_(client),
      worker_config_(context.worker_config),
      request_(context, worker_config_->context(), connection, head_, body_,
               Callback::to<&Exchange::run_route>(this)) {
  request_.began = began;
  request_.set_route(worker_config_->routes().unmatched());
}

void Exchange::start() {
  context_.sampler.sample_soon();
  worker_config_->routes().begin(request_);
  context_.predates_client_ca(request_.connection) ? fail(kOldClientCa) : run_route();
}

void Exchange::run_route() {
  phase_ = Phase::awaiting;  // The error handlers may reroute too.
  responder_.reset();        // A reroute leaves the previous responder here.
  responder_ = request_.make_responder(*this);
  responder_->start();
  if (responder_ && half_closed_) responder_->on_half_closed();
}

void Exchange::on_body_ready() {
  if (!responder_ || has_failed_) return;
  body_.check_for_loss();
  if (!body_.fault()) responder_->on_body_ready();
  if (has_failed_) return;
  body_.spool_ahead();
  if (body_.fault()) fail(*body_.fault());
}

http::BodyRead Exchange::read_body(size_t most) {
  http::BodyRead read = body_.read(most);
  if (body_.fault()) fail(*body_.fault());
  return read;
}

void Exchange::send_head(http::ResponseHead& head) {
  if (head.is_interim()) return writer_.send_interim_head(head);
  phase_ = Phase::responding;
  request_.finish_head(head);
  request_.outcome.status = head.status;
  request_.outcome.is_long_lived = head.traits.is_long_lived;
  const bool has_lost_body = grpc::is_call(head_) && adapt_to_grpc(head);
  body_.on_final_head(head.traits.request_body);
  writer_.send_final_head(head, request_.spool_charge, request_.bandwidth);
  const bool is_long_lived = head.traits.is_long_lived;
  if (has_lost_body) {
    responder_.reset();
    send_end(http::no_fields());
  }
  if (!is_long_lived) return;
  request_.release_config();
  worker_config_.reset();
}

// A gRPC client reads only grpc-status. The logs and the metrics keep the HTTP status. Returns true if
// the response's body is to be dropped.
bool Exchange::adapt_to_grpc(http::ResponseHead& head) {
  const std::optional<http::Fault>& fault = request_.outcome.fault;
  const bool had_body = head.framing.has_body;
  if (head.status != 200 && (head.status != request_.backend.status || request_.is_error_page || fault))
    grpc::make_trailers_only(head, fault && fault->status() == head.status ? &*fault : nullptr);
  request_.outcome.grpc_status = grpc::status_in(head.fields);
  awaits_grpc_status_ = head.status == 200 && head.framing.has_body && grpc::has_grpc_type(head.fields);
  return had_body && !head.framing.has_body;
}

void Exchange::send_end(const http::Fields& trailers) {
  if (std::exchange(awaits_grpc_status_, false)) request_.outcome.grpc_status = grpc::status_in(trailers);
  writer_.send_end(trailers);
}

void Exchange::on_credit() {
  if (phase_ != Phase::responding) return;
  if (const std::optional<http::Fault> fault = writer_.drain_spool()) return fail(*fault);
  if (responder_) responder_->on_credit();
}

void Exchange::on_queued() {
  if (half_closed_) client_.on_queued();
}

void Exchange::on_half_closed() {
  half_closed_ = true;
  was_waiting_at_fin_ = !request_.outcome.is_long_lived;
  if (responder_) responder_->on_half_closed();
  if (responder_ && responder_->is_queued()) client_.on_queued();
}

void Exchange::on_client_gone() {
  if (was_waiting_at_fin_ && !request_.outcome.fault) request_.outcome.status = kClientLeftStatus;
}

void Exchange::on_client_cancelled() {
  if (!request_.outcome.fault && writer_.is_waiting_for_server()) request_.outcome.status = kClientLeftStatus;
}

// A response that has already failed may still be waiting for its client to take the last bytes sent.
void Exchange::evict(const http::Fault& fault) {
  phase_ == Phase::closed ? client_.abort(fault) : fail(fault);
}

void Exchange::fail(const http::Fault& fault) {
  request_.may_reroute = false;
  awaits_grpc_status_ = false;
  abort(fault);
}

void Exchange::abort(const http::Fault& fault) {
  if (phase_ == Phase::closed) return;
  has_failed_ = true;
  if (!request_.has_begun()) request_.begin();  // even a request that could not be read gets an ID
  fault.kind == http::FaultKind::client_left ? on_client_gone() : context_.log_fault(request_, fault);
  responder_.reset();
  if (awaits_grpc_status_) {
    http::Fields trailers(arena_);
    grpc::add_status(trailers, fault);
    return send_end(trailers);
  }
  if (std::exchange(phase_, Phase::closed) == Phase::responding ||
      fault.kind == http::FaultKind::closed_by_route) {
    if (request_.outcome.status == 0) request_.outcome.status = fault.status();
    return client_.abort(fault);
  }
  responder_ = request_.make_error_responder(*this, fault);
  responder_->start();
}

// Closing the connection is the normal end of a long-lived response, so it is not logged as a fault.
void Exchange::record_abort(const http::Fault& fault) {
  if (phase_ == Phase::closed || request_.outcome.fault || request_.outcome.is_long_lived) return;
  context_.log_fault(request_, fault);
  if (request_.outcome.status == 0) request_.outcome.status = fault.status();
}

void Exchange::finish() {
  ListNode<PausedReader>::unlink();
  responder_.reset();
  phase_ = Phase::closed;
  if (!request_.has_begun()) request_.begin();  // a log may name its client and its ID
  request::Outcome& outcome = request_.outcome;
  if (outcome.status == 0) outcome.status = kClientLeftStatus;
  outcome.body_bytes_received = body_.size() + body_.tunnel_bytes();
  outcome.body_bytes_sent = writer_.bytes_sent();
  outcome.total_time = context_.loop.now() - request_.began;
  context_.request_log.record(request_);
}

}  // namespace proxyd::frontend
