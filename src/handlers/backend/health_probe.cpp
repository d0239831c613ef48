#include "handlers/backend/health_probe.h"

#include <array>

#include "config/quantity.h"
#include "handlers/backend/cgi/variables.h"
#include "handlers/backend/faults.h"
#include "protocol/http/grpc.h"

namespace proxyd::backend {
namespace {

// The body is read so that the server sees no reset. Past this much, the status alone decides.
constexpr size_t kMostBody = 64 * kKiB;

constexpr auto kServingStatuses =
    std::to_array<std::string_view>({"UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"});
constexpr uint64_t kServing = 1;

// Django answers 400 to a Host that it does not know, Rails 403, and a server with virtual hosts 404 or 421.
bool may_mean_wrong_host(uint16_t status) {
  return status == 400 || status == 403 || status == 404 || status == 421;
}

std::string_view advice_on_grpc_status(uint8_t status) {
  if (status == 5) return " (NOT_FOUND); the server does not know the service in health.grpc";
  return status == 12 ? " (UNIMPLEMENTED); the server lacks the grpc.health.v1 service" : "";
}

}  // namespace

config::Backend settings_for_checks(const config::Backend& backend) {
  return {.protocol = backend.protocol,
          .connect_timeout = kForever,
          .max_header = backend.max_header,
          .stream_timeout = kForever,
          .health = backend.health,
          .default_script = backend.default_script};
}

// The attempt starts from a timer, since it may fail at once, and the callback may destroy the probe.
HealthProbe::HealthProbe(io::Loop& loop, TransportContext& context, std::shared_ptr<Server> server,
                         config::Backend settings, Done done)
    : server_(std::move(server)), settings_(std::move(settings)), done_(std::move(done)) {
  make_request();
  attempt_ = server_->transport->open(context, params_, {.needs_new_connection = true}, *this, *this);
  loop.arm(deadline_, health().timeout);
  loop.arm(start_, {});
}

void HealthProbe::make_request() {
  request_.method = health().grpc ? "POST" : "GET";
  request_.target = health().target();
  request_.authority = health().host ? *health().host : server_->authority;
  request_.fields.add("User-Agent", "proxyd-health-check");
  set_own_variables(settings_, OwnRequest::health_check, request_);
  if (!health().grpc) return;
  request_.fields.add("Content-Type", "application/grpc");
  request_.accepts_trailers = request_.framing.has_body = params_.is_grpc = true;
  request_body_ = Slice::copy_of(grpc::health_request(*health().grpc));
}

http::BodyRead HealthProbe::read_body(size_t most) {
  if (request_body_.empty()) return {http::BodyRead::Kind::end};
  return {http::BodyRead::Kind::data, request_body_.take_front(most)};
}

void HealthProbe::send_head(http::ResponseHead& head) {
  if (head.is_interim()) return;
  status_ = head.status;
  grpc_status_ = grpc::status_in(head.fields);
}

void HealthProbe::send_data(Slice bytes) {
  body_size_ += bytes.size();
  if (body_size_ >= kMostBody) return judge();
  if (health().grpc) grpc_body_ += bytes.view();
}

void HealthProbe::on_answered(const http::Fields& trailers) {
  if (!grpc_status_) grpc_status_ = grpc::status_in(trailers);
  judge();
}

void HealthProbe::on_failed(const Failure& failure) {
  const http::Fault& fault = failure.fault;
  // proxyd's own lack of descriptors says nothing about the server.
  finish(fault.blame() == http::Blame::proxy ? Verdict::not_made : verdict_on_failure_,
         faults::describe(fault));
}

void HealthProbe::on_timeout() {
  finish(verdict_on_failure_,
         concat("no complete answer within ", config::format_duration(health().timeout)));
}

void HealthProbe::judge() {
  if (health().grpc && status_ == 200) return judge_grpc();
  std::string cause = concat("status ", status_);
  // A gRPC server may refuse a GET with status 200.
  if (grpc_status_ > 0 && !health().grpc)
    return finish(Verdict::failed, concat(cause, " with a gRPC error; for a gRPC server, set health.grpc"));
  if (status_ == 404 && settings_.protocol == config::Protocol::fastcgi) {
    cause += "; the path must be a script, a page of the application, or FPM's ping.path";
  } else if (may_mean_wrong_host(status_)) {
    cause +=
        concat(" for Host: ", request_.authority, "; if the server expects another Host, set health.host");
  }
  finish(status_ >= 200 && status_ < 400 && !health().grpc ? Verdict::passed : Verdict::failed, cause);
}

void HealthProbe::judge_grpc() {
  if (grpc_status_ > 0)
    return finish(Verdict::failed,
                  concat("grpc-status ", *grpc_status_, advice_on_grpc_status(*grpc_status_)));
  const std::optional<uint64_t> status = grpc_status_ ? grpc::health_status_in(grpc_body_) : std::nullopt;
  if (!status || *status >= kServingStatuses.size())
    return finish(Verdict::failed, "the answer is not that of grpc.health.v1");
  finish(*status == kServing ? Verdict::passed : Verdict::failed, std::string(kServingStatuses[*status]));
}

void HealthProbe::finish(Verdict verdict, const std::string& cause) {
  attempt_.reset();
  deadline_.cancel();
  start_.cancel();
  std::exchange(done_, {})(verdict, cause);
}

}  // namespace proxyd::backend
