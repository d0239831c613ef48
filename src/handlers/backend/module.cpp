#include "handlers/backend/module.h"

#include "config/route_types.h"
#include "config/schema.h"
#include "handlers/backend/backend_handler.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"

namespace proxyd::backend {
namespace {

using config::Default;
using config::route_key;

std::vector<config::Key> action_keys() {
  return {route_key("backend", &Settings::backend, optional(config::backend_reference()),
                    Default::unset("none"),
                    "Action: proxy the request to this backend. Routes that give the same address share one "
                    "backend with default settings.")};
}

std::vector<config::Key> option_keys() {
  return {
      route_key("response_timeout", &Settings::response_timeout, optional(config::timeout()),
                Default::unset("the backend's"),
                "How long a server may go without progress. It replaces the backend's `response_timeout` for "
                "this route."),
      route_key("priority", &Settings::priority, config::one_of<config::Priority>({"high", "normal", "low"}),
                "normal",
                "The request's priority in queues. When a backend's queue is full, a new request evicts a "
                "waiting request of lower priority."),
  };
}

void describe_action(const config::Config& /*config*/, const config::Route& route,
                     routing::RouteTraits& traits) {
  const std::optional<size_t> backend = route.get<Settings>().backend;
  if (!backend) return;
  traits.uses_target = traits.reaches_application = traits.calls_backend = true;
  traits.destination += concat("backend ", *backend, ';');
}

void check_route(config::Binder& binder, const config::Node& node, const config::Route& route) {
  const auto& traits = route.get<routing::RouteTraits>();
  if (!traits.reaches_application) routing::warn_of_unused(binder, node, {"priority"}, "`backend` or `job`");
  if (!traits.calls_backend) routing::warn_of_unused(binder, node, {"response_timeout"}, "`backend`");
}

void install(routing::RouteBuilder& route) {
  const auto& settings = route.settings<Settings>();
  if (!settings.backend) return;
  route.add<PoolOpener>(routing::Phase::prepare, *settings.backend);
  route.add<BackendHandler>(routing::Phase::action, *settings.backend, std::cref(settings));
}

}  // namespace

const routing::Module kModule{.action_keys = action_keys,
                              .option_keys = option_keys,
                              .describe = describe_action,
                              .check_route = check_route,
                              .install = install};

}  // namespace proxyd::backend
