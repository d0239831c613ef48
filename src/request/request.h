#pragma once

#include <memory>
#include <optional>
#include <string>

#include "core/os/client_key.h"
#include "protocol/http/client_stream.h"
#include "protocol/http/target.h"
#include "request/auth_state.h"
#include "request/backend_trace.h"
#include "request/client.h"
#include "request/client_info.h"
#include "request/groups.h"
#include "request/response_options.h"
#include "request/worker_context.h"
#include "services/spool/disk_claim.h"
#include "services/telemetry/cache_result.h"

namespace proxyd::request {

class Explanation;
class RequestBody;
struct CallOwner;
struct RouteReport;

// Which routes may take a request.
enum class Reach : uint8_t {
  external,  // The client named the target, so `internal` routes may not.
  any,       // The config named it.
  internal,  // A backend named it, so only `internal` routes may.
};

// The result of a request, for the logs and the metrics.
struct Outcome {
  uint16_t status = 0;  // 0 until the final head
  bool is_long_lived = false;
  bool is_logged = true;
  uint64_t body_bytes_received = 0;
  uint64_t body_bytes_sent = 0;
  Duration total_time{};  // from the request's first byte to the response's last
  std::optional<uint8_t> grpc_status;
  std::optional<http::Fault> fault;
  std::string fault_detail;  // for the error log, already escaped; a responder sets it before it aborts
};

// A gRPC call that streams to a backend.
struct GrpcCall {
  std::optional<Instant> deadline;
};

// A PHP script that is to answer a request. The strings last as long as the request has its config.
struct Script {
  std::string_view root;         // as the server sees it
  std::string_view path;         // under the root, with a leading slash
  std::string_view path_info;    // what follows it in the request's path
  bool is_named = false;         // the request's path has the script's name
  bool is_folder_index = false;  // the request's path is its folder
  bool is_fallback = false;      // it is the script for paths that name nothing, whatever this path names
};

// The state of one request. Matchers, handlers, variables and the logs read it, and handlers store in it what
// later handlers need. It stays valid until its responders are cancelled, and its strings are in arena().
class Request : Pinned {
 public:
  // The limit on reroutes to another target. It also limits, for one target, nested subrequests and reroutes
  // to a given route.
  static constexpr uint8_t kMaxDepth = 10;

  // While this lives, arena() is a temporary one, and changes to the groups are not kept.
  class ScratchScope : Pinned {
   public:
    explicit ScratchScope(const Request& request)
        : request_(request),
          outer_arena_(std::exchange(request.arena_, &arena_)),
          outer_groups_(request.groups) {}
    ~ScratchScope() {
      request_.arena_ = outer_arena_;
      request_.groups = outer_groups_;
    }

   private:
    const Request& request_;
    InlineArena<256> arena_;
    Arena* outer_arena_;
    Groups outer_groups_;
  };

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

  void set_route(const Route& to);
  // Runs the route's chain of handlers. The caller starts the responder.
  http::ResponderPtr make_responder(http::Stream& stream);
  // Runs the route's error handlers, which answer with `fault`.
  http::ResponderPtr make_error_responder(http::Stream& stream, const http::Fault& fault);

  // Cancels the responder, and has `to` answer in its place. No final head may have been sent. The request
  // gets 500 if it is too deep, or if some of its body is gone. It keeps its groups.
  void reroute(const Route& to);
  // The same, but the routes are matched again for another target.
  void reroute(const http::Target& to, Reach routes);
  // Makes the request a GET with no body, unless it is a HEAD, for the routes that it is rerouted to. The
  // caller must tell its stream to ignore the body. Returns the head, which the caller may change further.
  http::RequestHead& become_get();
  // Adds a copy of this field to the final response, whichever route or error gives that.
  void add_to_response(std::string_view name, std::string_view value);
  // Makes the changes that earlier routes left for the final response.
  void finish_head(http::ResponseHead& final_head);
  // The status that the client gets, if a route answers with this one.
  uint16_t final_status(uint16_t status) const {
    return status == 200 && kept_status != 0 ? kept_status : status;
  }

  // False for a subrequest, and after a reroute. `clients.per_ip` applies only while it is true.
  bool is_root() const { return depth_ == 0 && target_changes_ == 0; }
  bool is_subrequest() const { return is_subrequest_; }
  // Drops the config and the route, so that a long-lived response does not keep an old config alive.
  void release_config();

  Arena& arena() const { return *arena_; }
  const config::Config& config() const { return config_context->config; }
  ClientKey client_key() const { return os::key_of(client.address); }
  // The address that the client connected to. This may make a system call.
  os::IpAddress server_address() const;
  // Empty unless the route, or one that rerouted to it, has a name.
  std::string_view route_name() const;
  // The route's name, or else its file and line. It is empty if the request has no route.
  std::string describe_route() const;

  // The worker, the config and the client.
  WorkerContext& worker;
  ConfigContext* config_context;  // null after release_config()
  const ClientInfo& connection;
  Client client;
  Instant began;  // when its first byte arrived
  WallTime received_at;
  Explanation* explanation = nullptr;  // set only by `proxyctl explain`

  // The request as it was received. The head never changes, so variables and logs see what the client sent.
  const http::RequestHead& head;
  std::string_view host;         // from http::host_name()
  std::string_view sent_target;  // normalised

  // The request as routes see it. It differs from the one received only after a reroute.
  const http::RequestHead* routed_head = &head;
  RequestBody* body = nullptr;  // null in a subrequest, and after become_get()
  http::Target target;
  Reach reach = Reach::external;
  AuthState auth;

  // The results of routing and rewriting.
  const Route* route = nullptr;                 // null after release_config()
  std::shared_ptr<const RouteReport> report;    // of the latest route that has a name
  std::shared_ptr<const config::RouteLog> log;  // null for the main access log
  std::string_view server_name;
  mutable Groups groups;  // conditions and maps set them briefly too
  http::Target rewritten_target;
  // The head that the backend gets. The forwarding handler makes it.
  http::RequestHead* upstream_head = nullptr;
  const Script* script = nullptr;  // set by `php`
  std::optional<GrpcCall> grpc;
  CallOwner* call_owner = nullptr;  // set only while the action makes a call that may outlast the request
  const http::Fault* fault_to_answer = nullptr;  // set while the error handlers run

  const HeadEditor* backend_head_editor = nullptr;  // of the current route
  // These two are of the latest route that has them.
  const Bandwidth* bandwidth = nullptr;
  const HeadEditor* cors = nullptr;

  // What reroutes leave for the final response.
  const http::Fields* download_fields = nullptr;  // from the backend's response that had X-Accel-Redirect
  uint16_t kept_status = 0;                       // replaces a 200; 0 for none
  bool is_error_page = false;                     // `reroute_on` has replaced a response
  bool may_reroute = true;                        // false once the client's stream has failed, or has a head

  // The request's share of the per-client limits.
  bool is_exempt = true;      // from `clients.per_ip`
  uint64_t counted_rate = 0;  // identifies the last route whose `rate` counted the request
  limits::Permit permit;
  spool::SpoolCharge spool_charge;

  // The data for the logs and the metrics.
  std::string_view job_queue;  // the queue's name, if the job runner answers
  BackendTrace backend;
  telemetry::CacheResult cache;
  Outcome outcome;
  // These two are kept only if a template reads them. See KeptHeads.
  const http::ResponseHead* backend_head = nullptr;
  const http::ResponseHead* response_head = nullptr;

 private:
  void restart_with(const Route& to);

  mutable Arena* arena_ = &head.fields.arena();
  const http::ClientStream& client_stream_;
  Callback on_reroute_;
  http::Fields* added_fields_ = nullptr;
  std::string_view trail_;  // the routes that have changed the target, for the error log
  uint8_t target_changes_ = 0;
  uint8_t depth_ = 0;  // since the target last changed
  bool is_subrequest_ = false;
  bool has_lost_body_ = false;
};

}  // namespace proxyd::request
