#include "proxy/exchange.h"

#include "backend/faults.h"
#include "http/date.h"
#include "http/target.h"
#include "proxy/client_limits.h"
#include "proxy/error_response.h"
#include "proxy/metrics_page.h"

namespace proxyd::proxy {
namespace {

using http::Fault;
using http::FieldId;

constexpr Fault kAmbiguousPath = http::client_fault(400, "the path hides a dot segment or a NUL");
constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

constexpr Fault kNoRoute = http::client_fault(404, "no route matches", "routes");
constexpr Fault kQuitting{503, "proxy_internal_response", "the daemon is quitting"};
constexpr Fault kLoop{502, "proxy_loop_detected", "the request keeps coming back to proxyd", "backends"};
constexpr Fault kAccelRedirect{502, "proxy_configuration_error", "X-Accel-Redirect is not supported"};
constexpr Fault kClientLeft = http::client_fault(499, "the client closed the connection");
constexpr Fault kSpoolUnreadable{500, "proxy_internal_error", "cannot read the response back from the spool",
                                 "state_dir"};

bool usually_has_body(std::string_view method) {
  return method == "POST" || method == "PUT" || method == "PATCH";
}

// FNV-1a, which is the same in every build, so that daemons side by side agree. An IPv6 client moves within
// its /64.
uint64_t hash_of(const os::IpAddress& client) {
  const os::IpAddress stable = client.is_v4() ? client : client.masked(64);
  uint64_t hash = 0xcbf29ce484222325U;
  for (const uint8_t byte : stable.bytes()) hash = (hash ^ byte) * 0x100000001b3U;
  return hash;
}

void warn_of_untrusted_proxy(ipc::Roster& roster, const os::IpAddress& peer) {
  if (roster.warned_of_untrusted_proxy || roster.warned_of_untrusted_proxy.exchange(true)) return;
  telemetry::log(telemetry::Level::warn,
                 concat("ignoring X-Forwarded-* from ", peer.to_string(),
                        "; if that is your load balancer, add it to clients.trusted_proxies"));
}

}  // namespace

Exchange::Exchange(Context& context, http::Stream& client, const Link& link, Instant began)
    : context_(context),
      client_(client),
      link_(link),
      generation_(context.generation),
      origin_{.client = link.peer},
      upload_(context.spools, client, Callback::to<&Exchange::on_body_ready>(this)),
      download_(context.spools, client, arena_, Callback::to<&Exchange::on_credit>(this)),
      began_(began) {}

void Exchange::start() {
  context_.sampler.hasten();
  const config::Config& config = generation_->config();
  origin_ = trace_origin(request_, origin_.client, config.clients.trusted_proxies);
  if (origin_.peer_seems_a_proxy) warn_of_untrusted_proxy(context_.member.roster(), origin_.client);
  if (const std::optional<Fault> fault = apply_limits(config.clients)) return fail(*fault);
  route();
}

void Exchange::route() {
  const std::optional<http::Target> target = http::normalize_target(request_.target, arena_);
  if (!target) return fail(kAmbiguousPath);
  request_.target = target->forwarded;
  config::Captures captures;
  route_ = generation_->router().find(
      {.listener = link_.listener->name,
       .scheme = origin_.scheme == "https" ? config::Scheme::https : config::Scheme::http,
       .host = http::host_name(request_.authority, arena_),
       .path = target->path,
       .method = request_.method},
      captures);
  if (route_ == nullptr) return fail(kNoRoute);
  route_->backend ? begin_upload() : answer_locally();
}

void Exchange::answer_locally() {
  if (route_->metrics)
    return answer(200, render_metrics(context_), "text/plain; version=0.0.4; charset=utf-8");
  if (route_->ready) return context_.quitting ? answer_with(kQuitting) : answer(200, "ready\n", kPlainText);
  answer(static_cast<uint16_t>(route_->respond->status), route_->respond->body, kPlainText);
}

void Exchange::begin_upload() {
  if (is_looping(request_)) return fail(kLoop);
  if (!spend_forward(request_)) return answer(200, {}, {});
  upload_.begin(request_.framing, route_->max_body.value_or(generation_->config().clients.max_body),
                route_->buffer_request);
  if (upload_.fault()) return fail(*upload_.fault());
  if (request_.expects_continue) send_continue();
  gather_body();
}

std::optional<Fault> Exchange::apply_limits(const config::Clients& clients) {
  if (!is_limited(clients, origin_)) return {};
  if (clients.per_ip.spool != ByteSize::unlimited()) {
    upload_.charge_to({origin_.client, clients.per_ip.spool});
    download_.charge_to({origin_.client, clients.per_ip.spool});
  }
  return admit_request(context_.addresses, clients.per_ip, origin_.client, context_.loop.now(), permit_);
}

void Exchange::send_continue() {
  http::ResponseHead head(arena_);
  head.status = 100;
  head.reason = http::reason_phrase(head.status);
  client_.send_head(head);
}

void Exchange::on_body_ready() {
  if (phase_ == Phase::uploading) return gather_body();
  if (responder_) responder_->on_body_ready();
}

void Exchange::gather_body() {
  const bool complete = upload_.gather();
  if (upload_.fault()) return fail(*upload_.fault());
  if (complete) call_backend();
}

void Exchange::call_backend() {
  if (request_.framing.has_body ? route_->buffer_request : usually_has_body(request_.method)) {
    request_.framing = {upload_.size() > 0, upload_.size()};
  }
  set_forwarding_fields(request_, origin_);
  trace_.pool = generation_->pools().at(*route_->backend);
  if (!trace_.pool) return fail(backend::faults::kOutOfResources);
  const config::Backend& settings = generation_->config().backends[*route_->backend];
  const backend::Call::Order order{
      .settings = settings,
      .request = request_,
      .trace = trace_,
      .response_timeout = route_->response_timeout.value_or(settings.response_timeout),
      .priority = route_->priority,
      .client_hash = settings.balance == config::Balance::ip_hash ? hash_of(origin_.client) : 0};
  phase_ = Phase::awaiting;
  context_.sampler.hasten();
  responder_.reset(new backend::Call(context_.calling, *this, order));
  responder_->start();
}

http::BodyRead Exchange::read_body(size_t most) {
  if (status_ == 101) {
    http::BodyRead read = client_.read_body(std::min(most, context_.spools.memory().piece_size()));
    tunnel_bytes_received_ += read.bytes.size();
    return read;
  }
  http::BodyRead read = upload_.read(most);
  if (upload_.fault()) fail(*upload_.fault());
  return read;
}

void Exchange::send_head(http::ResponseHead& head) {
  if (head.is_interim()) return relay_interim(head);
  if (head.fields.find(FieldId::x_accel_redirect) != nullptr) return fail(kAccelRedirect);
  event_stream_ = head.framing.has_body && head.is_event_stream();
  if (event_stream_ && half_closed_) return drop_client();
  if (head.opens_tunnel() || equals_ignoring_case(head.fields.value_of(FieldId::x_accel_buffering), "no")) {
    download_.stop_spooling();
  }
  head.fields.remove(FieldId::x_accel_buffering);
  if (head.opens_tunnel() || event_stream_) {
    route_ = nullptr;
    generation_.reset();
  }
  phase_ = Phase::responding;
  begin_response(head);
}

// The client has had its 100 from proxyd. The others are only hints, so one that is not reading goes without.
void Exchange::relay_interim(http::ResponseHead& head) {
  if (head.status != 100 && client_.credit(1) > 0) client_.send_head(head);
}

void Exchange::begin_response(http::ResponseHead& head) {
  status_ = head.status;
  if (head.fields.find(FieldId::date) == nullptr) {
    head.fields.add({"Date", http::format_date(context_.loop.wall_time()), FieldId::date});
  }
  client_.send_head(head);
}

void Exchange::send_end(const http::Fields& trailers) {
  if (status_ != 101) client_.ignore_body();
  download_.end(trailers);
}

void Exchange::on_credit() {
  if (phase_ != Phase::responding) return;
  download_.advance();
  if (const int error = download_.spool().read_error(); error != 0)
    return fail(kSpoolUnreadable.with_errno(error));
  if (responder_) responder_->on_credit();
}

void Exchange::on_half_closed() {
  half_closed_ = true;
  if (responder_ && (event_stream_ || responder_->is_queued())) drop_client();
}

void Exchange::drop_client() {
  responder_.reset();
  phase_ = Phase::closing;
  client_.abort(kClientLeft);
}

void Exchange::fail(const Fault& fault) {
  if (phase_ == Phase::closing) return;
  report(fault);
  responder_.reset();
  if (std::exchange(phase_, Phase::closing) == Phase::responding) return client_.abort(fault);
  answer_with(fault);
}

void Exchange::answer_with(const Fault& fault) {
  http::ResponseHead head(arena_);
  const std::string_view body = describe_fault(fault, head);
  answer(head, body);
}

void Exchange::answer(uint16_t status, std::string_view body, std::string_view type) {
  http::ResponseHead head(arena_);
  head.status = status;
  if (!body.empty()) head.fields.add({"Content-Type", type, FieldId::content_type});
  answer(head, body);
}

void Exchange::answer(http::ResponseHead& head, std::string_view body) {
  phase_ = Phase::responding;
  client_.ignore_body();
  head.reason = http::reason_phrase(head.status);
  if (http::status_allows_body(head.status))
    head.framing = {!body.empty() && !request_.is_head(), body.size()};
  const bool has_body = head.framing.has_body;
  begin_response(head);
  if (has_body) download_.add(Slice::copy_of(body));
  download_.end(http::no_fields());
}

void Exchange::finish() {
  responder_.reset();
  phase_ = Phase::closing;
  if (status_ == 0) status_ = kClientLeft.status;
  const telemetry::Timings timings{context_.loop.now() - began_, trace_.queued, trace_.at_backend};
  count(timings);
  if (context_.access_log.enabled()) write_access_line(timings);
}

}  // namespace proxyd::proxy
