#include "handlers/backend/response_reader.h"

#include <algorithm>
#include <array>

#include "protocol/http/date.h"
#include "request/targets.h"
#include "request/template_schema.h"

namespace proxyd::backend {
namespace {

constexpr http::Fault kBadAccelTarget{
    http::FaultKind::accel_redirect,
    "X-Accel-Redirect must be a path that starts with /, and has no dot segment"};
constexpr http::Fault kAccelInSubrequest{http::FaultKind::accel_redirect,
                                         "X-Accel-Redirect is not followed in the answer to a subrequest"};

constexpr http::Fault kAccelTooLate{http::FaultKind::accel_redirect,
                                    "X-Accel-Redirect is not followed once the response has begun"};

// These say what a download is, who may cache it, and how a browser may use it.
constexpr auto kDownloadFields = std::to_array<std::string_view>(
    {"Content-Type", "Content-Disposition", "Cache-Control", "Expires", "Vary", "Content-Security-Policy",
     "X-Content-Type-Options", "X-Frame-Options"});

bool describes_download(const http::Field& field) {
  return starts_with_ignoring_case(field.name, "Access-Control-") ||
         std::ranges::any_of(kDownloadFields, [&field](std::string_view name) {
           return equals_ignoring_case(field.name, name);
         });
}

// Nothing tells a unary call from a stream, and a server may finish before its client does.
constexpr http::ResponseTraits kGrpcTraits{
    .request_body = http::BodyUse::read, .is_relayed = true, .is_long_lived = true};

http::ResponseTraits traits_of(const http::ResponseHead& head) {
  const bool is_tunnel = head.opens_tunnel();
  const bool is_long_lived = is_tunnel || (head.framing.has_body && head.is_live());
  const bool forbids_spooling =
      equals_ignoring_case(head.fields.value_of(http::FieldId::x_accel_buffering), "no");
  return {.request_body = head.status < 300 && !is_tunnel ? http::BodyUse::accepted : http::BodyUse::read,
          .spools = !is_long_lived && !forbids_spooling,
          .is_relayed = true,
          .is_long_lived = is_long_lived,
          .is_duplex = is_tunnel};
}

}  // namespace

void start_meter(telemetry::CallMeter& meter, const request::Request& request, size_t backend) {
  if (const auto* series = request.config().extensions.find<telemetry::ConfigSeries>())
    meter.start(series->backend(backend), request.worker.loop.now());
}

void ResponseReader::abort(const http::Fault& fault) {
  meter_.on_fault(fault, request().worker.loop.now());
  outer().abort(fault);
}

void ResponseReader::cancel() {
  meter_.on_cancelled(request().worker.loop.now());
  Filter::cancel();
}

void ResponseReader::send_head(http::ResponseHead& head) {
  if (head.is_interim()) return outer().send_head(head);
  request().backend.status = head.status;
  meter_.on_head(head.status, request().worker.loop.now());
  if (request().config().extensions.get<request::KeptHeads>().from_backend)
    request().backend_head = &head.copy_to(request().arena());
  if (const request::HeadEditor* editor = request().backend_head_editor) editor->edit(request(), head);
  if (head.fields.find(http::FieldId::x_accel_redirect) != nullptr) return follow_accel_redirect(head);
  head.traits = request().grpc ? kGrpcTraits : traits_of(head);
  head.fields.remove(http::FieldId::x_accel_buffering);
  http::add_date(head.fields, request().worker.loop.wall_time());
  outer().send_head(head);
}

void ResponseReader::send_end(const http::Fields& trailers) {
  accel_target_ ? reroute() : outer().send_end(trailers);
}

// A response with no body ends at once, and waiting for that keeps the server's connection for reuse. Any
// other is cancelled, so that the slot is free however slowly the body comes.
void ResponseReader::follow_accel_redirect(const http::ResponseHead& head) {
  if (request().is_subrequest()) return outer().abort(kAccelInSubrequest);
  if (!request().may_reroute) return outer().abort(kAccelTooLate);
  Arena& arena = request().arena();
  http::Fields& fields = head.copy_to(arena).fields;
  accel_target_ = request::parse_servers_target(fields.value_of(http::FieldId::x_accel_redirect), arena);
  if (!accel_target_) return outer().abort(kBadAccelTarget);
  for (const http::Field& field : fields) {
    if (equals_ignoring_case(field.name, "Set-Cookie")) request().add_to_response(field.name, field.value);
  }
  fields.remove_if(
      [](const http::Field& field) { return field.value.empty() || !describes_download(field); });
  request().download_fields = &fields;
  if (head.framing.has_body || head.opens_tunnel() || request().upstream_head->framing.has_body) reroute();
}

void ResponseReader::reroute() {
  outer().ignore_body();
  request().become_get();
  request().reroute(*accel_target_, request::Reach::internal);
}

}  // namespace proxyd::backend
