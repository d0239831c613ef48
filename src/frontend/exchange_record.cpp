// What an exchange leaves in the logs and the metrics.

#include "frontend/exchange.h"

namespace proxyd::frontend {
namespace {

using http::FieldId;

// Without any login.
std::string_view host_of(const http::RequestHead& request) {
  return request.authority.substr(request.authority.rfind('@') + 1);
}

telemetry::AccessRecord::Error describe(const http::Fault& fault, std::string_view subject, Arena& arena) {
  return {.type = fault.proxy_status(),
          .reason = fault.reason(),
          .cause = fault.cause,
          .setting = name_setting(fault.setting, subject, arena)};
}

}  // namespace

std::string_view Exchange::subject() const {
  if (queue_ != nullptr) return queue_->name;
  return trace_.pool ? trace_.pool->name() : std::string_view();
}

void Exchange::report(const http::Fault& fault) {
  fault_ = fault;
  const bool is_body_too_large = fault.status() == 413 && upload_.fault();
  context_.faults.report(
      fault,
      {.client = origin_.client,
       .request_line = request_.line,
       .subject = subject(),
       .server = trace_.server.get(),
       .detail = fault_detail_,
       .host = host_of(request_),
       .request_id = origin_.request_id,
       .limits = {&(generation_ ? generation_ : context_.generation)->config(), route_, queue_},
       .body_size = is_body_too_large ? request_.framing.content_length.value_or(upload_.size()) : 0,
       .body_may_be_larger = !request_.framing.content_length},
      context_.loop.now());
}

// Closing is the usual end of a tunnel or a live response.
void Exchange::note_cut_off(const http::Fault& fault) {
  if (phase_ == Phase::closing || fault_ || status_ == 101 || is_live_) return;
  report(fault);
  if (status_ == 0) status_ = fault.status();
}

void Exchange::count(const telemetry::Timings& timings) {
  telemetry::Counters& counters = context_.metrics.counters;
  context_.metrics.gauges.requests_finished.set(++context_.requests_finished);
  context_.sampler.sample_soon();
  counters.requests[std::min<size_t>(status_, counters.requests.size() - 1)].add();
  counters.bytes_received.add(upload_.size() + tunnel_bytes_received_);
  counters.bytes_sent.add(download_.bytes_sent());
  if (trace_.pool) counters.queue_time.observe(timings.queue);
  // These last for as long as the client likes, which says nothing about speed.
  if (status_ == 101 || is_live_) return;
  counters.request_time.observe(timings.total);
  if (trace_.server) counters.backend_time.observe(timings.backend);
}

void Exchange::write_access_line(const telemetry::Timings& timings) {
  const telemetry::Redactor& redactor = context_.redactor;
  std::string_view referer = request_.fields.value_of(FieldId::referer);
  // The page that polls a ticket may have the ID anywhere in its own address.
  if (!referer.empty() && redactor.may_hold_ticket(request_.line, arena_))
    referer = telemetry::shorten_ids(referer, arena_);
  context_.access_log.write(
      {.client = origin_.client,
       .request_line = redactor.redact(request_.line, arena_),
       .host = host_of(request_),
       .authorization = request_.fields.value_of(FieldId::authorization),
       .referer = redactor.redact(referer, arena_),
       .user_agent = request_.fields.value_of(FieldId::user_agent),
       .request_id = origin_.request_id,
       .backend = trace_.pool ? trace_.pool->name() : std::string_view(),
       .server = trace_.server ? trace_.server->name : std::string_view(),
       .status = status_,
       .body_bytes_received = upload_.size() + tunnel_bytes_received_,
       .body_bytes_sent = download_.bytes_sent(),
       .timings = timings,
       .error = fault_ ? describe(*fault_, subject(), arena_) : telemetry::AccessRecord::Error()});
}

}  // namespace proxyd::frontend
