#include "handlers/buffering/module.h"

#include "config/route_types.h"
#include "config/schema.h"
#include "handlers/buffering/spool_size.h"
#include "request/explanation.h"
#include "request/filter.h"
#include "request/limit_text.h"
#include "request/request_body.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"
#include "request/waiting_responder.h"

namespace proxyd::buffering {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;

constexpr std::string_view kRouteLimit = "routes[].max_body";

bool usually_has_body(std::string_view method) {
  return method == "POST" || method == "PUT" || method == "PATCH";
}

// Gives the upstream head the body's exact length. Buffering drops trailers, so Trailer is removed too.
void set_length(http::RequestHead& head, std::optional<uint64_t> length) {
  if (length) head.framing = {*length > 0, length};
  head.fields.remove("Trailer");
}

// Runs the rest of the chain once the whole body has arrived, so that a slow upload occupies no backend.
class RequestBufferingResponder final : public request::WaitingResponder<> {
 public:
  RequestBufferingResponder(Request& request, http::Stream& stream, HandlerChain next)
      : WaitingResponder(next, request, stream) {}

  void start() override { gather(); }
  void on_body_ready() override { has_inner() ? ForwardingResponder::on_body_ready() : gather(); }

 private:
  void gather() {
    request::RequestBody& body = *request().body;
    const bool is_whole = body.gather();
    if (body.fault()) return outer().abort(*body.fault());
    if (!is_whole) return;
    set_length(*request().upstream_head, body.size());
    run_rest_of_chain();
  }
};

class BodyHandler final : public request::Handler {
 public:
  BodyHandler(const Settings& settings, const Clients& clients)
      : limit_{settings.max_body.value_or(clients.max_body),
               settings.max_body ? kRouteLimit : "clients.max_body"},
        buffered_(settings.buffer_request) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    http::RequestHead& head = *request.upstream_head;
    if (request::RequestBody* body = request.body) {
      body->begin(*request.routed_head, limit_, buffered_, request.spool_charge);
      if (body->fault()) return refuse(request, stream, *body->fault());
      if (body->is_buffered())
        return http::ResponderPtr(new RequestBufferingResponder(request, stream, next));
    } else {
      head.framing = {};
    }
    if (!head.framing.has_body)
      set_length(head, usually_has_body(head.method) ? std::optional(0) : std::nullopt);
    return next(request, stream);
  }

  http::ResponderPtr explain(Request& request, http::Stream& stream, HandlerChain next,
                             request::Explanation& explanation) const override {
    const std::string limit = request::limit_text(limit_.size);
    explanation.note("max_body",
                     concat(limit.empty() ? "off" : limit, buffered_ ? ", buffered" : ", streamed"));
    return handle(request, stream, next);
  }

  std::string describe_limit(std::string_view setting) const override {
    return setting == kRouteLimit ? request::limit_text(limit_.size) : "";
  }

 private:
  request::BodyLimit limit_;
  bool buffered_;
};

// Implements `buffer_response: false`. A job's result is still spooled, so that a slow client does not hold
// the job runner's memory.
class UnbufferedResponseFilter final : public request::Filter {
 public:
  UnbufferedResponseFilter(Request& request, http::Stream& stream) : Filter(request, stream) {}

 private:
  bool allows_splice() const override { return true; }
  void send_head(http::ResponseHead& head) override {
    if (head.traits.is_relayed) head.traits.spools = false;
    outer().send_head(head);
  }
};

std::vector<Key> option_keys() {
  return {
      route_key("buffer_request", &Settings::buffer_request, boolean(), "true",
                "Receive the whole request body before sending the request to the backend. Write `false` to "
                "stream uploads."),
      route_key("buffer_response", &Settings::buffer_response, boolean(), "true",
                "Buffer the backend's response when the client reads slowly. With `false`, the backend can "
                "send only as fast as the client reads."),
      route_key("max_body", &Settings::max_body, optional(body_limit()), Default::unset("`clients.max_body`"),
                "The maximum size of a request body. A request with a larger body gets 413."),
  };
}

void check_route(Binder& binder, const Node& node, const Route& route) {
  if (!route.get<routing::RouteTraits>().calls_backend)
    routing::warn_of_unused(binder, node, {"buffer_response"}, "`backend`");
}

void install(routing::RouteBuilder& route) {
  const auto& settings = route.settings<Settings>();
  if (route.traits().reaches_application)
    route.add<BodyHandler>(routing::Phase::body, std::cref(settings), std::cref(route.config().clients));
  if (route.traits().calls_backend && !settings.buffer_response)
    route.add<request::FilterHandler<UnbufferedResponseFilter>>(routing::Phase::response_buffering);
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys,
                              .check_route = check_route,
                              .finish_config = fit_spool_to_bodies,
                              .install = install};

}  // namespace proxyd::buffering
