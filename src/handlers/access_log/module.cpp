#include "handlers/access_log/module.h"

#include "config/route_types.h"
#include "request/routing/route_builder.h"

namespace proxyd::access_log {
namespace {

struct Settings {
  bool is_on = false;
};

std::vector<config::Key> option_keys() {
  return {config::route_key("access_log", &Settings::is_on, config::boolean(), "true",
                            "Write the route's requests to the access log.")};
}

// This is a flag of the route rather than a handler, since a request may end before any handler has run.
void install(routing::RouteBuilder& route) {
  if (!route.settings<Settings>().is_on) route.disable_access_log();
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys, .install = install};

}  // namespace proxyd::access_log
