#include "handlers/forwarding/module.h"

#include "handlers/forwarding/forwarding_fields.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::forwarding {
namespace {

using request::HandlerChain;
using request::Request;

constexpr http::Fault kLoop{http::FaultKind::proxy_loop, "the request keeps coming back to proxyd",
                            "backends"};

class ForwardingHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (is_looping(*request.routed_head)) return refuse(request, stream, kLoop);
    http::RequestHead& head =
        make_forwarded_head(*request.routed_head, request.client, request.config().clients);
    if (!decrement_max_forwards(head)) return respond(request, stream, 200, {}, {});
    head.target = request.rewritten_target.forwarded;
    request.upstream_head = &head;
    return next(request, stream);
  }
};

void install(routing::RouteBuilder& route) {
  if (route.traits().reaches_application) route.add<ForwardingHandler>(routing::Phase::forwarding);
}

}  // namespace

const routing::Module kModule{.install = install};

}  // namespace proxyd::forwarding
