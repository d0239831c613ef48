#include "request/request.h"

#include <algorithm>

#include "request/explanation.h"
#include "request/handler.h"
#include "request/request_body.h"
#include "request/responders.h"
#include "request/route_report.h"
#include "request/template_schema.h"
#include "services/telemetry/escape.h"
#include "services/telemetry/log.h"

namespace proxyd::request {
namespace {

constexpr http::Fault kTooDeep{http::FaultKind::internal, "the request was rerouted too many times",
                               "routes"};
constexpr http::Fault kBodyLost{http::FaultKind::internal,
                                "the request was rerouted after some of its body had been passed on",
                                "routes"};

// The daemon gives this warning once, whichever worker sees the cause first.
void warn_of_untrusted_proxy(ipc::WorkerTable& table, const os::IpAddress& peer) {
  if (table.warned_of_untrusted_proxy || table.warned_of_untrusted_proxy.exchange(true)) return;
  telemetry::log(telemetry::Level::warn,
                 concat("ignoring X-Forwarded-* from ", peer.to_string(),
                        "; if that is your load balancer, add it to clients.trusted_proxies"));
}

}  // namespace

Request::Request(WorkerContext& worker_context, ConfigContext& current_config, const ClientInfo& client_info,
                 const http::RequestHead& sent_head, RequestBody& sent_body, Callback on_reroute)
    : worker(worker_context),
      config_context(&current_config),
      connection(client_info),
      client{.address = client_info.peer},
      head(sent_head),
      body(&sent_body),
      client_stream_(sent_body.client()),
      on_reroute_(on_reroute) {}

Request::Request(const Request& parent, const http::RequestHead& own_head, Callback on_reroute)
    : worker(parent.worker),
      config_context(parent.config_context),
      connection(parent.connection),
      client(parent.client),
      began(parent.began),
      received_at(parent.received_at),
      head(own_head),
      host(parent.host),
      sent_target(parent.sent_target),
      target(parent.target),
      reach(parent.reach),
      auth(parent.auth),
      server_name(parent.server_name),
      groups(parent.groups),
      rewritten_target(parent.rewritten_target),
      is_exempt(parent.is_exempt),
      spool_charge(parent.spool_charge),
      client_stream_(parent.client_stream_),
      on_reroute_(on_reroute),
      depth_(parent.depth_ + 1),
      is_subrequest_(true) {}

void Request::begin() {
  client = identify_client(head, connection.peer, connection.is_tls, config().clients);
  if (client.peer_seems_a_proxy) warn_of_untrusted_proxy(worker.local_worker.worker_table(), client.address);
  received_at = worker.loop.wall_time();
  // A request with userinfo is refused, but its host is still logged.
  host = http::host_name(head.authority.substr(head.authority.rfind('@') + 1), arena());
  rewritten_target = target = {head.target, {}};
  sent_target = head.target;
}

bool Request::normalize_target() {
  const std::optional<http::Target> normal = http::normalize_target(head.target, arena());
  if (normal) rewritten_target = target = *normal;
  sent_target = target.forwarded;
  return normal.has_value();
}

void Request::set_route(const Route& to) {
  route = &to;
  if (to.report && !to.report->name.empty()) report = to.report;
  // A rerouted request stays in its log, unless the new route chooses one itself.
  if (target_changes_ == 0 || (to.report && to.report->chooses_log)) {
    log = to.report ? to.report->log : nullptr;
    outcome.is_logged = to.is_logged;
  }
  server_name = to.server_name;
  if (explanation != nullptr) explanation->on_routed(*this);
}

http::ResponderPtr Request::make_responder(http::Stream& stream) {
  if (depth_ > kMaxDepth || target_changes_ > kMaxDepth) {
    may_reroute = false;
    if (!trail_.empty())
      telemetry::append_escaped(outcome.fault_detail, concat("it passed through ", trail_),
                                telemetry::Escape::controls, 2 * kKiB);
    return refuse(*this, stream, kTooDeep);
  }
  if (has_lost_body_) return refuse(*this, stream, kBodyLost);
  return HandlerChain(route->handlers)(*this, stream);
}

http::ResponderPtr Request::make_error_responder(http::Stream& stream, const http::Fault& fault) {
  fault_to_answer = &fault;
  http::ResponderPtr responder = HandlerChain(route->error_handlers)(*this, stream);
  fault_to_answer = nullptr;
  return responder;
}

void Request::reroute(const Route& to) {
  ++depth_;
  restart_with(to);
}

void Request::reroute(const http::Target& to, Reach routes) {
  trail_ = arena().join({trail_, trail_.empty() ? "" : ", ", describe_route()});
  ++target_changes_;
  depth_ = 0;
  // The new target may be a template's own text, which a reload frees.
  target = {arena().copy(to.forwarded), arena().copy(to.path)};
  reach = routes;
  auth.forget_passed();
  job_queue = {};
  outcome.fault_detail.clear();
  restart_with(config_context->routes->find(*this));
}

void Request::restart_with(const Route& to) {
  has_lost_body_ = body != nullptr && !body->rewind();
  rewritten_target = target;
  upstream_head = nullptr;
  script = nullptr;
  grpc.reset();
  backend_head_editor = nullptr;
  outcome.status = 0;
  set_route(to);
  on_reroute_();
}

http::RequestHead& Request::become_get() {
  auto& get = arena().make<http::RequestHead>(arena());
  get.line = head.line;
  get.method = head.is_head() ? "HEAD" : "GET";
  get.target = head.target;
  get.authority = head.authority;
  get.version = head.version;
  for (const http::Field& field : routed_head->fields) {
    if (field.id != http::FieldId::upgrade && !starts_with_ignoring_case(field.name, "content-"))
      get.fields.add(field);
  }
  routed_head = &get;
  body = nullptr;
  return get;
}

void Request::add_to_response(std::string_view name, std::string_view value) {
  if (added_fields_ == nullptr) added_fields_ = &arena().make<http::Fields>(arena());
  const auto is_same = [&](const http::Field& field) { return field.name == name && field.value == value; };
  if (std::ranges::none_of(*added_fields_, is_same))
    added_fields_->add(arena().copy(name), arena().copy(value));
}

void Request::finish_head(http::ResponseHead& final_head) {
  if (const uint16_t status = final_status(final_head.status); status != final_head.status) {
    final_head.status = status;
    final_head.reason = http::reason_phrase(status);
    // These describe the page, and a cache would take them for the requested URL's.
    for (const std::string_view name : {"ETag", "Last-Modified", "Accept-Ranges"})
      final_head.fields.remove(name);
  }
  // The added fields go first, so that a cookie that the response sets itself wins.
  if (added_fields_ != nullptr) {
    const http::Fields& own = final_head.fields.copy_in_arena();
    final_head.fields.remove_if([](const http::Field&) { return true; });
    for (const http::Fields* list : {static_cast<const http::Fields*>(added_fields_), &own}) {
      for (const http::Field& field : *list) final_head.fields.add(field);
    }
  }
  if (cors != nullptr) cors->edit(*this, final_head);
  if (config().extensions.get<KeptHeads>().sent) response_head = &final_head.copy_to(arena());
}

void Request::release_config() {
  server_name = arena().copy(server_name);
  config_context = nullptr;
  route = nullptr;
}

os::IpAddress Request::server_address() const {
  const config::Address& bound = connection.listener->address;
  if (bound.is_unix()) return {};
  const std::optional<os::IpAddress> address = os::IpAddress::parse(bound.host);
  return address && bound.host != "0.0.0.0" && bound.host != "::" ? *address : client_stream_.local_address();
}

std::string_view Request::route_name() const { return report ? report->name : std::string_view(); }

std::string Request::describe_route() const {
  if (route == nullptr) return std::string(route_name());
  if (route->report && !route->report->name.empty()) return route->report->name;
  if (route->origin == nullptr || route->origin->number == 0) return {};
  return concat(config().origins.files[route->origin->file], ':', route->origin->number);
}

}  // namespace proxyd::request
