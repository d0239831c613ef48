#include "handlers/forwarding/module.h"

#include <algorithm>

#include "handlers/forwarding/forwarding_fields.h"
#include "request/filter.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::forwarding {
namespace {

using request::HandlerChain;
using request::Request;

void remove_claimed_identity(const http::Fields& identity, http::Fields& fields) {
  fields.remove_if([&identity](const http::Field& field) {
    return std::ranges::any_of(
        identity, [&field](const http::Field& own) { return http::names_look_alike(own.name, field.name); });
  });
}

// Some servers merge trailers into the head.
class IdentityTrailersFilter final : public request::TrailerFilter {
 public:
  IdentityTrailersFilter(Request& request, http::Stream& stream) : TrailerFilter(request, stream) {}

 private:
  void remove_unwanted(http::Fields& trailers) const override {
    remove_claimed_identity(*request().auth.identity, trailers);
  }
};

class ForwardingHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (is_looping(*request.routed_head)) return refuse(request, stream, kLoop);
    http::RequestHead& head =
        make_forwarded_head(*request.routed_head, request.client, request.config().clients);
    if (!decrement_max_forwards(head)) return respond(request, stream, 200, {}, {});
    head.target = request.rewritten_target.forwarded;
    request.upstream_head = &head;
    if (request.auth.identity == nullptr) return next(request, stream);
    remove_claimed_identity(*request.auth.identity, head.fields);
    for (const http::Field& field : *request.auth.identity) {
      if (!field.value.empty()) head.fields.add(field);
    }
    return head.framing.has_body ? request::make_filter<IdentityTrailersFilter>(request, stream, next)
                                 : next(request, stream);
  }
};

// Some servers merge trailers into the head. The parser drops only the forwarding fields that it knows.
class RealIpTrailerFilter final : public request::TrailerFilter {
 public:
  RealIpTrailerFilter(Request& request, http::Stream& stream)
      : TrailerFilter(request, stream),
        name_(request.arena().copy(*request.config().clients.real_ip_header)) {}

 private:
  void remove_unwanted(http::Fields& trailers) const override {
    trailers.remove_if(
        [this](const http::Field& field) { return http::names_look_alike(field.name, name_); });
  }

  std::string_view name_;  // a copy, since a long-lived response outlasts its config
};

class RealIpTrailerHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (!request.routed_head->framing.has_body) return next(request, stream);
    return request::make_filter<RealIpTrailerFilter>(request, stream, next);
  }
};

void install(routing::RouteBuilder& route) {
  if (!route.traits().reaches_application) return;
  route.add<ForwardingHandler>(routing::Phase::forwarding);
  const std::optional<std::string>& name = route.config().clients.real_ip_header;
  if (name && http::identify(*name) == http::FieldId::other)
    route.add<RealIpTrailerHandler>(routing::Phase::request_headers);
}

}  // namespace

const routing::Module kModule{.install = install};

}  // namespace proxyd::forwarding
