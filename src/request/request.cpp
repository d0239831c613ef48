#include "request/request.h"

#include "request/handler.h"
#include "request/request_body.h"
#include "request/responders.h"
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
      on_reroute_(on_reroute) {}

Request::Request(const Request& parent, const http::RequestHead& own_head, Callback on_reroute)
    : worker(parent.worker),
      config_context(parent.config_context),
      connection(parent.connection),
      client(parent.client),
      received_at(parent.received_at),
      head(own_head),
      host(parent.host),
      target(parent.target),
      rewritten_target(parent.rewritten_target),
      is_exempt(parent.is_exempt),
      spool_charge(parent.spool_charge),
      on_reroute_(on_reroute),
      depth_(parent.depth_ + 1) {}

void Request::begin() {
  client = identify_client(head, connection.peer, connection.is_tls, config().clients);
  if (client.peer_seems_a_proxy) warn_of_untrusted_proxy(worker.local_worker.worker_table(), client.address);
  received_at = worker.loop.wall_time();
  host = http::host_name(head.authority, arena());
  rewritten_target = target = {head.target, {}};
}

bool Request::normalize_target() {
  const std::optional<http::Target> normal = http::normalize_target(head.target, arena());
  if (normal) rewritten_target = target = *normal;
  return normal.has_value();
}

http::ResponderPtr Request::make_responder(http::Stream& stream) {
  if (depth_ > kMaxDepth) return refuse(*this, stream, kTooDeep);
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
  route = &to;
  ++depth_;
  has_lost_body_ = body != nullptr && !body->rewind();
  rewritten_target = target;
  upstream_head = nullptr;
  on_reroute_();
}

void Request::release_config() {
  config_context = nullptr;
  route = nullptr;
}

}  // namespace proxyd::request
