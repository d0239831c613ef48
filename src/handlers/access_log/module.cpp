#include "handlers/access_log/module.h"

#include "config/route_types.h"
#include "config/schema_log.h"
#include "request/route_report.h"
#include "request/routing/route_builder.h"

namespace proxyd::access_log {
namespace {

using config::RouteLog;

struct Choice {
  bool is_on = false;
  std::shared_ptr<const RouteLog> log;  // null for the main log as it is
};

struct Settings {
  Choice choice;
};

config::Type<Choice> choice_type() {
  const config::Type<std::optional<RouteLog>> type = switchable(config::route_log());
  return {{"`true`, `false`, a path or a section", type.shape.section},
          [type](config::Binder& binder, const config::Node& node, Choice& choice) {
            std::optional<RouteLog> log;
            config::is_on(node) ? static_cast<void>(log.emplace()) : type.read(binder, node, log);
            choice = {.is_on = log.has_value()};
            if (log && (log->target || log->format)) choice.log = std::make_shared<RouteLog>(std::move(*log));
          }};
}

std::vector<config::Key> option_keys() {
  return {config::route_key("access_log", &Settings::choice, choice_type(), "true",
                            "Whether the route's requests are logged. They may have [a file or a format of "
                            "their own](monitoring.md#a-log-for-a-route).")};
}

// The log is a property of the route rather than a handler, since a request may end before any handler has
// run.
void install(routing::RouteBuilder& route) {
  const auto& settings = route.settings<Settings>();
  if (!settings.choice.is_on) route.disable_access_log();
  // A route shares the object that `route_defaults` has, unless it gives the key itself.
  const bool is_inherited = &settings == &route.config().route_defaults.get<Settings>();
  if (settings.choice.log) route.edit_report().log = settings.choice.log;
  if (!is_inherited) route.edit_report().chooses_log = true;
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys, .install = install};

}  // namespace proxyd::access_log
