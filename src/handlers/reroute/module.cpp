#include "handlers/reroute/module.h"

#include "config/route_types.h"
#include "config/wording.h"
#include "request/filter.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"
#include "request/targets.h"
#include "request/template_schema.h"

namespace proxyd::reroute {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;
using request::Template;

struct Settings {
  std::optional<Template> to;
};

class RerouteHandler final : public request::Handler {
 public:
  explicit RerouteHandler(const Template& to) : to_(to) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    const std::optional<http::Target> target = replace_target(request, to_);
    return target ? request::reroute(request, stream, *target, reach_of(request, to_, *target))
                  : refuse(request, stream, request::kAmbiguousPath);
  }

 private:
  const Template& to_;
};

// Gives a download the fields that the backend sent beside its X-Accel-Redirect.
class DownloadFieldsFilter final : public request::Filter {
 public:
  DownloadFieldsFilter(Request& request, http::Stream& stream) : Filter(request, stream) {}

 private:
  bool allows_splice() const override { return true; }

  void send_head(http::ResponseHead& head) override {
    if (head.status == 200 || head.status == 206 || head.status == 304) add_download_fields(head);
    outer().send_head(head);
  }

  void add_download_fields(http::ResponseHead& head) const {
    http::Fields& wanted = request().download_fields->copy_in_arena();
    // Django, Flask, Rails and PHP all say text/html unless they are told otherwise. Believing that would let
    // a browser run an uploaded file as a page.
    if (starts_with_ignoring_case(wanted.value_of(http::FieldId::content_type), "text/html") ||
        head.status == 304 ||
        head.fields.value_of(http::FieldId::content_type).starts_with("multipart/byteranges"))
      wanted.remove(http::FieldId::content_type);
    for (const http::Field& field : wanted) {
      if (!equals_ignoring_case(field.name, "Vary")) head.fields.remove(field.name);
    }
    for (const http::Field& field : wanted) head.fields.add(field);
  }
};

class DownloadFieldsHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (request.download_fields == nullptr) return next(request, stream);
    return request::make_filter<DownloadFieldsFilter>(request, stream, next);
  }
};

std::vector<Key> action_keys() {
  return {route_key(
      "reroute", &Settings::to, off_or(request::target_type(Stage::authenticated)), Default::unset("none"),
      "Action: match the routes again, with this path in place of the request's. The method, the "
      "query and the body are kept.")};
}

void describe(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  const auto& to = route.get<Settings>().to;
  if (!to) return;
  traits.reroutes = true;
  traits.add_reroute(*to);
}

void check_route(Binder& binder, const Node& node, const Route& route) {
  if (!route.get<Settings>().to) return;
  for (const std::string_view key :
       routing::keys_in(node, {"response_headers", "compress", "max_body", "buffer_request"})) {
    binder.warn(
        node.find(key)->at,
        concat(quote(key), " does not follow a `reroute`: give it to the route that takes the new path"));
  }
}

void install(routing::RouteBuilder& route) {
  if (route.entry().match.is_internal) route.add<DownloadFieldsHandler>(routing::Phase::download_fields);
  if (const auto& to = route.settings<Settings>().to)
    route.add<RerouteHandler>(routing::Phase::action, std::cref(*to));
}

}  // namespace

const routing::Module kModule{
    .action_keys = action_keys, .describe = describe, .check_route = check_route, .install = install};

}  // namespace proxyd::reroute
