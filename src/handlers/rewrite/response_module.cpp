#include "config/route_types.h"
#include "handlers/rewrite/cookies.h"
#include "handlers/rewrite/locations.h"
#include "handlers/rewrite/module.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"

namespace proxyd::rewrite {
namespace {

struct ResponseSettings {
  std::optional<LocationRules> locations;
  CookieRules cookies;
};

// `rewrite_location` is on by default, so this has the backend handler call it rather than add a filter to
// every request. That way it also sees the cookies that come with an X-Accel-Redirect.
class ResponseRewriter final : public request::Handler, request::HeadEditor {
 public:
  ResponseRewriter(const ResponseSettings& settings, std::string_view stripped_prefix)
      : settings_(settings), stripped_prefix_(stripped_prefix) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain next) const override {
    request.backend_head_editor = this;
    return next(request, stream);
  }

 private:
  void edit(const request::Request& request, http::ResponseHead& head) const override {
    if (settings_.locations) settings_.locations->apply(request, stripped_prefix_, head.fields);
    if (settings_.cookies.empty()) return;
    for (http::Field& field : head.fields.editable()) {
      if (equals_ignoring_case(field.name, "Set-Cookie"))
        field.value = settings_.cookies.apply(request, field.value);
    }
  }

  const ResponseSettings& settings_;
  std::string_view stripped_prefix_;
};

std::vector<config::Key> response_keys() {
  return {
      route_key("rewrite_location", &ResponseSettings::locations, location_rules(), "auto",
                "Changes to a backend's [`Location` and `Refresh`](routes.md#redirects-and-cookies). `auto` "
                "mends one that "
                "names the server's own address."),
      route_key("cookies", &ResponseSettings::cookies, cookie_rules(), "{}",
                "Changes to a backend's `Set-Cookie`."),
  };
}

void describe_response(const config::Config& /*config*/, const config::Route& route,
                       routing::RouteTraits& traits) {
  const auto& settings = route.get<ResponseSettings>();
  const auto note = [&traits](const request::Template& text) {
    traits.highest_capture = std::max(traits.highest_capture, text.highest_capture());
  };
  for (const auto* list : {&settings.cookies.paths, &settings.cookies.domains}) {
    for (const auto& [from, to] : *list) note(to);
  }
  if (!settings.locations) return;
  for (const LocationRules::Replacement& rule : settings.locations->replacements) {
    if (!rule.regex) note(rule.to);
  }
}

void check_response(config::Binder& binder, const config::Node& node, const config::Route& route) {
  if (!route.get<routing::RouteTraits>().calls_backend)
    routing::warn_of_unused(binder, node, {"rewrite_location", "cookies"}, "`backend`");
}

void install_response(routing::RouteBuilder& route) {
  const auto& settings = route.settings<ResponseSettings>();
  if (!route.traits().calls_backend || (!settings.locations && settings.cookies.empty())) return;
  route.add<ResponseRewriter>(routing::Phase::response_rewriting, std::cref(settings),
                              route.traits().strips_prefix ? route.entry().path.literal() : "");
}

}  // namespace

const routing::Module kResponseModule{.option_keys = response_keys,
                                      .describe = describe_response,
                                      .check_route = check_response,
                                      .install = install_response};

}  // namespace proxyd::rewrite
