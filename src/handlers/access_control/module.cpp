#include "handlers/access_control/module.h"

#include "config/route_types.h"
#include "core/base/text.h"
#include "request/explanation.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::access_control {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;
using routing::AddressRules;

constexpr http::Fault kDenied{http::FaultKind::denied, "this address may not use the route",
                              "routes[].allow or deny"};

class AccessHandler final : public request::Handler {
 public:
  explicit AccessHandler(const AddressRules& rules) : rules_(rules) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    return rules_.admits(request.client.address) ? next(request, stream) : refuse(request, stream, kDenied);
  }

  http::ResponderPtr explain(Request& request, http::Stream& stream, HandlerChain next,
                             request::Explanation& explanation) const override {
    explanation.note(rules_.allow ? "allow" : "deny",
                     concat(request.client.address_text,
                            rules_.admits(request.client.address) ? " is admitted" : " is refused"));
    return handle(request, stream, next);
  }

 private:
  const AddressRules& rules_;
};

std::vector<Key> option_keys() {
  return {
      route_key("allow", &AddressRules::allow, optional(address_set()), Default::unset("everyone"),
                "The client addresses that may use the route. Other clients get 403."),
      route_key("deny", &AddressRules::deny, optional(address_set()), Default::unset("no one"),
                "The client addresses that get 403, even if they are also in `allow`."),
  };
}

void check_rules(Binder& binder, const Node& node, const Route& route) {
  const auto& rules = route.get<AddressRules>();
  const Node* allow = node.find("allow");
  const Node* deny = node.find("deny");
  if (allow != nullptr && allow->kind == Node::Kind::null)
    binder.warn(node.at, "`allow` has no value, so everyone gets 403");
  if ((allow == nullptr && deny == nullptr) || !rules.allow || rules.allow->empty() || !rules.deny) return;
  const bool covers_all = rules.deny->covers(*rules.allow);
  // Also warn if only the IPv4 ranges are covered. `deny: 0.0.0.0/0` is the same mistake, although it misses
  // the IPv6 addresses in `loopback` and `private`.
  if (!covers_all && !(rules.allow->has_ipv4() && rules.deny->covers_ipv4_of(*rules.allow))) return;
  binder.warn((deny != nullptr ? deny : allow)->at,
              concat("`deny` covers all of `allow` and always wins, so every ", covers_all ? "" : "IPv4 ",
                     "client gets 403: ", deny != nullptr ? "leave `deny` out" : "give this route `deny: []`",
                     ", since `allow` alone refuses everyone else"));
}

void describe(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  if (const auto& rules = route.get<AddressRules>(); !rules.empty()) traits.address_rules = &rules;
}

void install(routing::RouteBuilder& route) {
  if (const auto& rules = route.settings<AddressRules>(); !rules.empty())
    route.add<AccessHandler>(routing::Phase::access, std::cref(rules));
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys,
                              .describe = describe,
                              .check_route = check_rules,
                              .check_defaults = check_rules,
                              .install = install};

}  // namespace proxyd::access_control
