#pragma once

#include <memory>
#include <optional>
#include <string>

#include "config/pattern.h"
#include "core/os/client_key.h"
#include "protocol/http/stream.h"
#include "protocol/http/target.h"
#include "request/backend_trace.h"
#include "request/client.h"
#include "request/client_info.h"
#include "request/worker_context.h"
#include "services/spool/disk_claim.h"

namespace proxyd::request {

class RequestBody;
struct Route;

// The result of a request, for the logs and the metrics.
struct Outcome {
  uint16_t status = 0;  // 0 until the final head
  bool is_long_lived = false;
  bool is_logged = true;
  uint64_t body_bytes_received = 0;
  uint64_t body_bytes_sent = 0;
  Duration total_time{};  // from the request's first byte to the response's last
  std::optional<http::Fault> fault;
  std::string fault_detail;  // for the error log, already escaped; a responder sets it before it aborts
};

// The state of one request. Matchers, handlers, variables and the logs read it, and handlers store in it what
// later handlers need. It stays valid until its responders are cancelled, and its strings are in arena().
class Request : Pinned {
 public:
  // The limit on reroutes and nested subrequests, counted together.
  static constexpr uint8_t kMaxDepth = 10;

  // A root request, which a client sent. `on_reroute` must cancel the responder, and then start the one that
  // make_responder() gives.
  Request(WorkerContext& worker_context, ConfigContext& current_config, const ClientInfo& client_info,
          const http::RequestHead& sent_head, RequestBody& sent_body, Callback on_reroute);
  // A subrequest, which has the parent's client and targets, and no body. SubrequestFilter makes these.
  Request(const Request& parent, const http::RequestHead& own_head, Callback on_reroute);

  // Identifies the client, once the head has been read as far as it can be.
  void begin();
  bool has_begun() const { return !client.request_id.empty(); }
  // For a head that the parser accepted. Returns false if routes and servers could read the target
  // differently.
  bool normalize_target();

  // Runs the route's chain of handlers. The caller starts the responder.
  http::ResponderPtr make_responder(http::Stream& stream);
  // Runs the route's error handlers, which answer with `fault`.
  http::ResponderPtr make_error_responder(http::Stream& stream, const http::Fault& fault);

  // Cancels the responder, and has `to` answer in its place. No final head may have been sent. The request
  // gets 500 if it is too deep, or if some of its body is gone. It keeps its captures.
  void reroute(const Route& to);
  // False for a subrequest, and after a reroute. Limits apply only while it is true, so they apply once.
  bool is_root() const { return depth_ == 0; }

  // Drops the config and the route, so that a long-lived response does not keep an old config alive.
  void release_config();

  Arena& arena() const { return head.fields.arena(); }
  const config::Config& config() const { return config_context->config; }
  ClientKey client_key() const { return os::key_of(client.address); }

  // The worker, the config and the client.
  WorkerContext& worker;
  ConfigContext* config_context;  // null after release_config()
  const ClientInfo& connection;
  Client client;
  WallTime received_at;

  // The request as it was received. The head never changes, so variables and logs see what the client sent.
  const http::RequestHead& head;
  RequestBody* body = nullptr;  // null in a subrequest
  std::string_view host;        // from http::host_name()
  http::Target target;          // what routes match

  // The results of routing and rewriting.
  const Route* route = nullptr;  // null after release_config()
  config::Captures captures;     // of the route's path_regex
  http::Target rewritten_target;
  // The head that the backend gets. The forwarding handler makes it.
  http::RequestHead* upstream_head = nullptr;
  const http::Fault* fault_to_answer = nullptr;  // set while the error handlers run

  // The request's share of the per-client limits.
  bool is_exempt = true;  // from `clients.per_ip`
  limits::Permit permit;
  spool::SpoolCharge spool_charge;

  // The data for the logs and the metrics.
  std::string_view job_queue;  // the queue's name, if the job runner answers
  BackendTrace backend;
  Outcome outcome;

 private:
  Callback on_reroute_;
  uint8_t depth_ = 0;
  bool has_lost_body_ = false;
};

}  // namespace proxyd::request
