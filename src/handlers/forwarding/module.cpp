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

bool is_identity(std::string_view name, const IdentityFields& everywhere, const Request& request) {
  const auto is_same = [name](std::string_view other) { return http::names_look_alike(name, other); };
  return std::ranges::any_of(everywhere.names, is_same) ||
         (request.auth.identity != nullptr &&
          std::ranges::any_of(*request.auth.identity, is_same, &http::Field::name));
}

void remove_claimed_identity(const IdentityFields& everywhere, const Request& request, http::Fields& fields) {
  fields.remove_if([&](const http::Field& field) { return is_identity(field.name, everywhere, request); });
}

// Some servers merge trailers into the head.
class IdentityTrailersFilter final : public request::TrailerFilter {
 public:
  IdentityTrailersFilter(Request& request, http::Stream& stream,
                         std::shared_ptr<const IdentityFields> everywhere)
      : TrailerFilter(request, stream), everywhere_(std::move(everywhere)) {}

 private:
  void remove_unwanted(http::Fields& trailers) const override {
    remove_claimed_identity(*everywhere_, request(), trailers);
  }

  std::shared_ptr<const IdentityFields> everywhere_;  // a long-lived response may outlast the config
};

// Replaces what the client claims about itself with what `auth` has found.
class IdentityHandler final : public request::Handler {
 public:
  explicit IdentityHandler(std::shared_ptr<const IdentityFields> everywhere)
      : everywhere_(std::move(everywhere)) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    http::RequestHead& head = *request.upstream_head;
    remove_claimed_identity(*everywhere_, request, head.fields);
    for (const http::Field& field :
         request.auth.identity != nullptr ? *request.auth.identity : http::no_fields()) {
      if (!field.value.empty()) head.fields.add(field);
    }
    return head.framing.has_body
               ? request::make_filter<IdentityTrailersFilter>(request, stream, next, everywhere_)
               : next(request, stream);
  }

 private:
  std::shared_ptr<const IdentityFields> everywhere_;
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
    return next(request, stream);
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
  if (std::shared_ptr<const IdentityFields> fields = route.config().extensions.share<IdentityFields>())
    route.add<IdentityHandler>(routing::Phase::forwarding, std::move(fields));
  const std::optional<std::string>& name = route.config().clients.real_ip_header;
  if (name && http::identify(*name) == http::FieldId::other)
    route.add<RealIpTrailerHandler>(routing::Phase::request_headers);
}

}  // namespace

const routing::Module kModule{.install = install};

}  // namespace proxyd::forwarding
