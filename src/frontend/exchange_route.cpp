// How an exchange finds its route, and starts what the route asks for.

#include "frontend/client_limits.h"
#include "frontend/error_response.h"
#include "frontend/exchange.h"
#include "frontend/metrics_page.h"
#include "handlers/backend/faults.h"
#include "handlers/files/serve.h"
#include "request/routing/rewrite.h"

namespace proxyd::frontend {
namespace {

using http::Fault;
using http::FaultKind;

constexpr std::string_view kPlainText = "text/plain; charset=utf-8";

constexpr Fault kAmbiguousPath{FaultKind::bad_request, "the path hides a dot segment or a NUL"};
constexpr Fault kNoHost{FaultKind::bad_request, "this route needs a Host"};
constexpr Fault kDenied{FaultKind::denied, "this address may not use the route", "routes[].allow or deny"};
constexpr Fault kOldTrust{FaultKind::misdirected, "this connection is older than the listener's client_ca",
                          "listeners[].tls"};
constexpr Fault kNoRoute{FaultKind::not_found, "no route matches", "routes"};
constexpr Fault kLoop{FaultKind::proxy_loop, "the request keeps coming back to proxyd", "backends"};
constexpr Fault kQuitting{FaultKind::shutting_down, "the daemon is quitting"};

bool is_trailer_field(const http::Field& field) { return equals_ignoring_case(field.name, "trailer"); }

bool usually_has_body(std::string_view method) {
  return method == "POST" || method == "PUT" || method == "PATCH";
}

// A connection outlasts reloads, but must not outlast a demand that it never met.
bool predates_client_ca(const Context& context, const ClientInfo& link) {
  const std::optional<config::ListenerTls>& tls = link.listener->tls;
  return tls && tls->client_ca &&
         context.tls_servers.at(link.listener.get())->client_ca_hash() != link.client_ca_hash;
}

routing::Question question_of(const routing::Facts& facts, const ClientInfo& link) {
  return {.listener = link.listener->name,
          .scheme = facts.scheme == "https" ? config::Scheme::https : config::Scheme::http,
          .host = facts.host,
          .path = facts.path,
          .method = facts.request.method};
}

void warn_of_untrusted_proxy(ipc::WorkerTable& worker_table, const os::IpAddress& peer) {
  if (worker_table.warned_of_untrusted_proxy || worker_table.warned_of_untrusted_proxy.exchange(true)) return;
  telemetry::log(telemetry::Level::warn,
                 concat("ignoring X-Forwarded-* from ", peer.to_string(),
                        "; if that is your load balancer, add it to clients.trusted_proxies"));
}

}  // namespace

void Exchange::start() {
  context_.sampler.sample_soon();
  routing::Facts facts = gather_facts();
  const std::optional<http::Target> target = http::normalize_target(request_.target, arena_);
  std::optional<jobs::TicketRequest> tickets;
  if (target) {
    request_.target = target->forwarded;
    facts.path = target->path;
    tickets = find_route(facts);
  }
  // First, so that a refusal too has the route's headers.
  response_changes_.emplace(options().response_headers, facts);
  if (predates_client_ca(context_, link_)) return fail(kOldTrust);
  if (const std::optional<Fault> fault = apply_limits(tickets ? nullptr : route_)) return fail(*fault);
  if (route_ == nullptr) return fail(target ? kNoRoute : kAmbiguousPath);
  if (!routing::is_allowed(*route_, origin_.client)) return fail(kDenied);
  if (tickets) return serve_tickets(std::move(*tickets));
  if (facts.host.empty() && routing::needs_host(*route_)) return fail(kNoHost);
  route_->backend || route_->files || route_->job ? pass_on(facts) : answer_locally(facts);
}

routing::Facts Exchange::gather_facts() {
  origin_ = trace_origin(request_, link_.peer, link_.is_tls, generation_->config().clients);
  if (origin_.peer_seems_a_proxy)
    warn_of_untrusted_proxy(context_.local_worker.worker_table(), origin_.client);
  return {.request = request_,
          .host = http::host_name(request_.authority, arena_),
          .scheme = origin_.scheme,
          .client = origin_.client_text,
          .request_id = origin_.request_id,
          .client_subject = link_.certificate ? link_.certificate->subject : std::string_view(),
          .server_port = link_.server_port,
          .now = context_.loop.wall_time()};
}

std::optional<jobs::TicketRequest> Exchange::find_route(routing::Facts& facts) {
  const routing::Question question = question_of(facts, link_);
  std::optional<jobs::TicketRequest> tickets =
      generation_->config().jobs.empty() ? std::nullopt : find_tickets(question);
  if (!tickets) route_ = generation_->router().find(question, facts.captures);
  const http::Target target{request_.target, facts.path};
  const routing::Guards& guards = generation_->guards();
  const routing::Guards::Request judged{question, target, origin_.client, route_, arena_};
  const config::Route* guard =
      tickets ? guards.find_refusal_under(*generation_->config().jobs[*route_->job].status_path, judged)
              : guards.find_refusal(judged);
  if (guard != nullptr) {
    route_ = guard;
    facts.captures = {};
    tickets.reset();
  }
  is_logged_ = options().access_log;
  return tickets;
}

const config::RouteOptions& Exchange::options() const {
  return route_ != nullptr ? *route_ : generation_->config().route_defaults;
}

std::optional<Fault> Exchange::apply_limits(const config::Route* rated) {
  const config::Clients& clients = generation_->config().clients;
  is_exempt_ = !is_limited(clients, origin_);
  // An exempt address is counted too, since whoever holds most of a full spool gives way.
  spool::SpoolCharge charge{origin_.client};
  if (!is_exempt_) charge = {origin_.client, clients.per_ip.spool, clients.per_ip.download_spool};
  upload_.charge_to(charge);
  download_.charge_to(charge);
  if (is_exempt_) return {};
  const Instant now = context_.loop.now();
  const std::optional<Fault> fault =
      admit_request(context_.addresses, clients.per_ip, origin_.client, now, permit_);
  return fault || rated == nullptr ? fault : admit_to_route(context_.addresses, *rated, origin_.client, now);
}

void Exchange::answer_locally(const routing::Facts& facts) {
  if (route_->metrics)
    return answer(200, render_metrics(context_), "text/plain; version=0.0.4; charset=utf-8");
  if (route_->ready) return context_.quitting ? answer_with(kQuitting) : answer(200, "ready\n", kPlainText);
  if (route_->respond) return answer_as_told(*route_->respond);
  http::ResponseHead head(arena_);
  head.status = static_cast<uint16_t>(route_->redirect->status);
  head.fields.add("Location", routing::redirect_target(route_->redirect->to, facts));
  answer(head, {});
}

void Exchange::answer_as_told(const config::Respond& respond) {
  const auto status = static_cast<uint16_t>(respond.status);
  if (!respond.body.empty() || !route_->error_pages.contains(status))
    return answer(status, respond.body, kPlainText);
  http::ResponseHead head(arena_);
  head.status = status;
  head.fields.add({"Content-Type", kPlainText, http::FieldId::content_type});
  answer(head, use_error_page(*route_, head, {}));
}

void Exchange::pass_on(const routing::Facts& facts) {
  const std::optional<http::Target> target = routing::rewrite_target(*route_, facts);
  if (!target) return fail(kAmbiguousPath);
  request_changes_ = {route_->request_headers, facts};
  sent_target_ = std::exchange(request_.target, target->forwarded);
  // Now, since a reload during the upload would leave this config's backend with nobody to tend it.
  if (route_->backend || route_->job) generation_->pools().at(backend_index());
  if (!route_->files || (route_->backend && !request_.upgrade_offer().empty())) return begin_upload();
  const Callback on_no_file = route_->backend ? Callback::to<&Exchange::begin_upload>(this) : Callback();
  await(files::make_responder(
      context_.spools, *this,
      {*route_->files, request_, target->path, route_->path_exact ? "" : sent_target_, on_no_file,
       fault_detail_, context_.link_warnings,
       generation_->guards().refused_indexes(question_of(facts, link_), origin_.client, *route_),
       client_key()}));
}

void Exchange::begin_upload() {
  responder_.reset();
  phase_ = Phase::uploading;
  if (is_looping(request_)) return fail(kLoop);
  if (!spend_forward(request_)) return answer(200, {}, {});
  if (route_->job) choose_queue();
  BodyLimit limit{generation_->config().clients.max_body, "clients.max_body"};
  if (route_->max_body) limit = {*route_->max_body, "routes[].max_body"};
  if (queue_ != nullptr && queue_->max_body.bytes < limit.size.bytes)
    limit = {queue_->max_body, "jobs.NAME.max_body"};
  if (queue_ != nullptr && is_limited(generation_->config().clients, origin_)) {
    const ByteSize share{queue_->max_store.bytes / config::kJobShares};
    if (share.bytes < limit.size.bytes) limit = {share, "jobs.NAME.max_store"};
  }
  upload_.begin(request_.framing, limit, route_->buffer_request || queue_ != nullptr);
  if (upload_.fault()) return fail(*upload_.fault());
  if (request_.expects_continue) send_continue();
  gather_body();
}

void Exchange::dispatch() {
  if (request_.framing.has_body ? upload_.is_buffered() : usually_has_body(request_.method)) {
    request_.framing = {upload_.size() > 0, upload_.size()};
  }
  // Only a streamed body keeps its trailers.
  if (!request_.framing.has_body || upload_.is_buffered()) request_.fields.remove_if(is_trailer_field);
  set_forwarding_fields(request_, origin_, generation_->config().clients);
  if (queue_ != nullptr) return submit_job();
  if (request_.framing.has_body && !upload_.is_buffered()) client_.watch_for_departure();
  bypasses_queue_ = route_->job.has_value();
  if (bypasses_queue_) jobs::remove_delivery_fields(request_.fields);
  call_backend();
}

size_t Exchange::backend_index() const {
  return route_->job ? generation_->config().jobs[*route_->job].backend : *route_->backend;
}

void Exchange::call_backend() {
  const size_t backend = backend_index();
  trace_.pool = generation_->pools().at(backend);
  if (!trace_.pool) return fail(backend::faults::kOutOfResources);
  const config::Backend& settings = generation_->config().backends[backend];
  const backend::Call::Order order{
      .settings = settings,
      .request = request_changes_.applied_to(request_),
      .trace = trace_,
      .response_timeout = route_->response_timeout.value_or(settings.response_timeout),
      .priority = route_->priority,
      .client_hash = client_key(),
      .permit = &permit_,
      .private_connections = &link_.logins,
      .client = origin_.client,
      .is_exempt = is_exempt_};
  context_.sampler.sample_soon();
  await(http::ResponderPtr(new backend::Call(context_.calling, *this, order)));
}

void Exchange::await(http::ResponderPtr responder) {
  phase_ = Phase::awaiting;
  responder_ = std::move(responder);
  responder_->start();
  if (responder_ && half_closed_) responder_->on_half_closed();
}

}  // namespace proxyd::frontend
