#include "handlers/local/redirect.h"

#include "config/route_types.h"
#include "handlers/local/module.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"
#include "request/template_schema.h"

namespace proxyd::local {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;

struct Redirect {
  request::Template to;
  uint32_t status = 0;
};

struct RedirectSettings {
  std::optional<Redirect> redirect;
};

class RedirectHandler final : public request::Handler {
 public:
  explicit RedirectHandler(const Redirect& redirect) : redirect_(redirect) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    if (request.host.empty() && redirect_.to.yields(request, "host"))
      return refuse(request, stream, request::kNoHost);
    http::ResponseHead& head = make_head(request, static_cast<uint16_t>(redirect_.status));
    head.fields.add("Location", redirect_target(redirect_.to, request));
    return respond(request, stream, head, {});
  }

 private:
  const Redirect& redirect_;
};

Type<uint32_t> redirect_status() {
  return scalar<uint32_t>("301, 302, 303, 307 or 308",
                          [](std::string_view value, std::string_view) -> Result<uint32_t> {
                            const uint64_t status = parse_decimal(value).value_or(0);
                            if ((status < 301 || status > 303) && status != 307 && status != 308)
                              return Error{"is not 301, 302, 303, 307 or 308"};
                            return static_cast<uint32_t>(status);
                          });
}

std::vector<Key> redirect_keys() {
  const Type<Redirect> type = section<Redirect>(
      {
          {"to", &Redirect::to, request::template_type(Stage::response), Default::required(),
           "The URL to redirect to. It is sent in the `Location` header."},
          {"status", &Redirect::status, redirect_status(), "308", "The status code of the redirect."},
      },
      "to");
  return {route_key("redirect", &RedirectSettings::redirect, off_or(type), Default::unset("none"),
                    "Action: send a redirect.")};
}

void describe_redirect(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  if (const auto& redirect = route.get<RedirectSettings>().redirect)
    traits.highest_capture = std::max(traits.highest_capture, redirect->to.highest_capture());
}

void check_redirect(Binder& binder, const Node& node, const Route& route) {
  if (!route.get<RedirectSettings>().redirect) return;
  const Node& redirect = *node.find("redirect");
  const Node* to = redirect.kind == Node::Kind::map ? redirect.find("to") : &redirect;
  if (to != nullptr && to->kind == Node::Kind::scalar && to->text.empty())
    binder.mistake(node.at, "`redirect` is empty");
}

void install_redirect(routing::RouteBuilder& route) {
  if (const auto& redirect = route.settings<RedirectSettings>().redirect)
    route.add<RedirectHandler>(routing::Phase::action, std::cref(*redirect));
}

}  // namespace

const routing::Module kRedirectModule{.action_keys = redirect_keys,
                                      .describe = describe_redirect,
                                      .check_route = check_redirect,
                                      .install = install_redirect};

std::string_view redirect_target(const request::Template& to, const Request& request) {
  const std::string_view target = to.expand(request, request::Template::Use::url);
  if (target.empty() || to.parts.front().text.starts_with("//")) return target;
  return http::merge_leading_slashes(target, request.arena());
}

}  // namespace proxyd::local
