#include "handlers/rewrite/module.h"

#include "config/route_types.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"
#include "request/targets.h"
#include "request/template_schema.h"

namespace proxyd::rewrite {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;
using request::Template;

struct Settings {
  bool strip_prefix = false;
  std::optional<Template> rewrite;
};

http::ResponderPtr continue_with_target(const std::optional<http::Target>& target, Request& request,
                                        http::Stream& stream, HandlerChain next) {
  if (!target) return refuse(request, stream, request::kAmbiguousPath);
  request.rewritten_target = *target;
  return next(request, stream);
}

class StripPrefixHandler final : public request::Handler {
 public:
  explicit StripPrefixHandler(std::string_view prefix) : prefix_(prefix) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    return continue_with_target(strip_prefix(request, prefix_), request, stream, next);
  }

 private:
  std::string_view prefix_;
};

class RewriteHandler final : public request::Handler {
 public:
  explicit RewriteHandler(const Template& target) : target_(target) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (request.host.empty() && target_.yields(request, "host"))
      return refuse(request, stream, request::kNoHost);
    return continue_with_target(replace_target(request, target_), request, stream, next);
  }

 private:
  const Template& target_;
};

std::vector<Key> option_keys() {
  return {
      overriding(&Settings::rewrite, route_key("strip_prefix", &Settings::strip_prefix, boolean(), "false",
                                               "Remove the route's `path` from the start of the request's "
                                               "path. This applies to both files and backends.")),
      route_key("rewrite", &Settings::rewrite, off_or(request::target_type(Stage::authenticated)),
                Default::unset("none"),
                "The path that replaces the request's path. The query string is kept."),
  };
}

void describe(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  const auto& settings = route.get<Settings>();
  traits.rewrites_target = settings.rewrite || settings.strip_prefix;
  traits.strips_prefix = settings.strip_prefix && !settings.rewrite;
  if (!settings.rewrite) return;
  traits.highest_capture = std::max(traits.highest_capture, settings.rewrite->highest_capture());
  const std::vector<Template::Part>& parts = settings.rewrite->parts;
  if (!parts.empty() && parts.front().is_text()) traits.rewrite_start = parts.front().text;
}

void check_defaults(Binder& binder, const Node& node, const Route& /*route*/) {
  routing::allow_one(binder, node, routing::keys_in(node, {"strip_prefix", "rewrite"}));
}

void check_route(Binder& binder, const Node& node, const Route& route) {
  check_defaults(binder, node, route);
  if (routing::keys_in(node, {"path", "path_exact", "path_prefix"}).empty())
    routing::warn_of_unused(binder, node, {"strip_prefix"}, "`path`");
  if (!route.get<routing::RouteTraits>().uses_target)
    routing::warn_of_unused(binder, node, {"strip_prefix", "rewrite"}, "`backend`, `files` or `job`");
}

void install(routing::RouteBuilder& route) {
  if (!route.traits().uses_target) return;
  const auto& settings = route.settings<Settings>();
  const std::string_view prefix = route.entry().path.literal();
  if (settings.rewrite) {
    route.add<RewriteHandler>(routing::Phase::rewrite, std::cref(*settings.rewrite));
  } else if (settings.strip_prefix && !prefix.empty()) {
    route.add<StripPrefixHandler>(routing::Phase::rewrite, prefix);
  }
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys,
                              .describe = describe,
                              .check_route = check_route,
                              .check_defaults = check_defaults,
                              .install = install};

}  // namespace proxyd::rewrite
