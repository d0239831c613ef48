#include "handlers/auth/module.h"

#include "config/route_types.h"
#include "handlers/auth/basic.h"
#include "handlers/auth/forward.h"
#include "request/routing/route_builder.h"

namespace proxyd::auth {
namespace {

using namespace config;

struct Auth {
  std::optional<Basic> basic;
  std::optional<Forward> forward;
};

// Routes that inherit `auth` share this object, so its address identifies the check.
struct Settings {
  std::optional<Auth> auth;
};

// Follows the checks, so that a request is not checked twice for one target.
class PassedHandler final : public request::Handler {
 public:
  explicit PassedHandler(request::AuthState::Check check) : check_(check) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override {
    request.auth.note_passed(check_, request.arena());
    return next(request, stream);
  }

 private:
  request::AuthState::Check check_;
};

// A section that has lost its keys, as to wrong indentation, must not leave the route open.
void check_auth(Binder& binder, const Node& node, const Auth& /*auth*/) {
  if (node.kind == Node::Kind::null || (node.kind == Node::Kind::map && node.entries.empty()))
    binder.mistake(node.at, "`auth` needs `basic` or `forward` under it; write `auth: off` for none");
}

std::vector<Key> option_keys() {
  const Type<Auth> type = section<Auth>({
      {"basic", &Auth::basic, optional(basic_type()), Default::unset("none"),
       "Ask for a [password](access.md#passwords) from a file."},
      {"forward", &Auth::forward, optional(forward_type()), Default::unset("none"),
       "Ask a [service](access.md#forward-auth), such as Authelia or oauth2-proxy, about each request."},
  });
  return {route_key("auth", &Settings::auth, off_or(checked(type, check_auth)), "off",
                    "Who may use the route. With both `basic` and `forward`, a request must pass both.")};
}

void describe(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  if (const auto& auth = route.get<Settings>().auth) traits.auth = &*auth;
}

void install(routing::RouteBuilder& route) {
  const auto& auth = route.settings<Settings>().auth;
  if (!auth) return;
  const request::AuthState::Check check = &*auth;
  if (auth->basic) route.add<BasicHandler>(routing::Phase::auth, std::cref(*auth->basic), check);
  if (auth->forward) route.add<ForwardHandler>(routing::Phase::auth, std::cref(*auth->forward), check);
  route.add<PassedHandler>(routing::Phase::auth, check);
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys, .describe = describe, .install = install};

}  // namespace proxyd::auth
