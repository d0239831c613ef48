#include "handlers/metrics/module.h"

#include "config/route_types.h"
#include "handlers/metrics/metrics_page.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::metrics {
namespace {

using request::HandlerChain;
using request::Request;

struct Settings {
  bool is_on = false;
};

class MetricsHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    const std::string page =
        render_metrics(request.worker, *request.config_context->handler_state.find<backend::Pools>());
    return respond(request, stream, 200, page, "text/plain; version=0.0.4; charset=utf-8");
  }
};

std::vector<config::Key> action_keys() {
  return {config::route_key("metrics", &Settings::is_on, config::boolean(), "false",
                            "Action: serve proxyd's metrics in the Prometheus text format.")};
}

void install(routing::RouteBuilder& route) {
  if (route.settings<Settings>().is_on) route.add<MetricsHandler>(routing::Phase::action);
}

}  // namespace

const routing::Module kModule{.action_keys = action_keys, .install = install};

}  // namespace proxyd::metrics
