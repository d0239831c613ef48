#include "config/route_types.h"
#include "handlers/local/module.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::local {
namespace {

constexpr http::Fault kClosedByRoute{http::FaultKind::closed_by_route, "the route gives no response",
                                     "routes[].close"};

struct CloseSettings {
  bool is_on = false;
};

class CloseHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain /*next*/) const override {
    return refuse(request, stream, kClosedByRoute);
  }
};

std::vector<config::Key> close_keys() {
  return {config::route_key(
      "close", &CloseSettings::is_on, config::boolean(), "false",
      "Action: send no response. An HTTP/1 connection is closed, and an HTTP/2 stream is reset. "
      "The log shows 444.")};
}

void describe_close(const config::Config& /*config*/, const config::Route& route,
                    routing::RouteTraits& traits) {
  if (route.get<CloseSettings>().is_on) traits.fixed_status = kClosedByRoute.status();
}

void install_close(routing::RouteBuilder& route) {
  if (route.settings<CloseSettings>().is_on) route.add<CloseHandler>(routing::Phase::action);
}

}  // namespace

const routing::Module kCloseModule{
    .action_keys = close_keys, .describe = describe_close, .install = install_close};

}  // namespace proxyd::local
