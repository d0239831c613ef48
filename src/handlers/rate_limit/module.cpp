#include "handlers/rate_limit/module.h"

#include "config/route_types.h"
#include "handlers/rate_limit/client_limits_handler.h"
#include "handlers/rate_limit/route_rate_handler.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"
#include "request/template.h"

namespace proxyd::rate_limit {
namespace {

using namespace config;

void check_key(Binder& binder, const Node& node, const TemplatePtr& /*key*/) {
  if (is_off(node) || (node.kind == Node::Kind::scalar && node.text.empty()))
    binder.refuse(node, "is not a key: to count by address, write $remote_addr");
  if (node.kind == Node::Kind::scalar && !node.text.empty() && node.text.find('$') == kNowhere &&
      !is_off(node) && request::Template::parse(concat('$', node.text)))
    binder.refuse(node, "has no $, so all clients would share one count");
}

std::vector<Key> option_keys() {
  return {
      overriding(&Settings::burst,
                 route_key("rate", &Settings::rate, rate(), "off",
                           "The maximum rate of requests to this route from one client address. Each route "
                           "has its own count. Addresses in `clients.per_ip.exempt` are not limited.")),
      route_key("burst", &Settings::burst, optional(number({.min = 1, .off = kUnlimited})),
                Default::unset("one second's worth, at least 1"),
                "The number of requests that one address may send at once before `rate` applies."),
      route_key(
          "rate_key", &Settings::key, checked(template_reference(Stage::authenticated), check_key),
          Default::unset("`$remote_addr`"),
          "What `rate` and `burst` count by, such as `$http_x_api_key`. With any key but `$remote_addr`, no "
          "address is exempt. A request whose key is empty is counted by its address."),
  };
}

void describe(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  const auto& settings = route.get<Settings>();
  if (settings.rate && settings.key)
    traits.highest_capture = std::max(traits.highest_capture, settings.key->highest_capture());
}

void check_route(Binder& binder, const Node& node, const Route& route) {
  if (!route.get<Settings>().rate) routing::warn_of_unused(binder, node, {"burst", "rate_key"}, "`rate`");
}

// A generated route has no rate, so polling a ticket does not use up the rate of the job's route.
void install(routing::RouteBuilder& route) {
  using routing::Phase;
  route.add<ClientLimitsHandler>(Phase::client_limits, std::cref(route.config()));
  const auto& settings = route.settings<Settings>();
  if (!settings.rate || route.traits().is_generated) return;
  const bool needs_user = settings.key && settings.key->stage() == Stage::authenticated;
  route.add<RouteRateHandler>(needs_user ? Phase::user_limits : Phase::route_limits, std::cref(settings),
                              std::cref(route.entry().match), route.config().fleet.redis.has_value());
}

}  // namespace

const routing::Module kModule{
    .option_keys = option_keys, .describe = describe, .check_route = check_route, .install = install};

}  // namespace proxyd::rate_limit
