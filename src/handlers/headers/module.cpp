#include "handlers/headers/module.h"

#include "config/route_types.h"
#include "handlers/headers/header_changes.h"
#include "protocol/http/accept_encoding.h"
#include "request/filter.h"
#include "request/routing/route_builder.h"
#include "request/routing/route_checks.h"

namespace proxyd::headers {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;

// Drops the trailers that a route's rules remove or set.
class TrailerRules {
 public:
  explicit TrailerRules(const HeaderRules& rules) : rules_(&rules) {}

  // Only until outlive_config().
  const HeaderRules& rules() const { return *rules_; }
  // Copies the names, for a long-lived response.
  void outlive_config(Arena& arena) {
    names_ = &arena.make<http::Fields>(arena);
    for (const std::string& name : rules_->remove) names_->add(http::Field{arena.copy(name)});
    for (const auto* list : {&rules_->set, &rules_->on_success}) {
      for (const HeaderValue& rule : *list) names_->add(http::Field{arena.copy(rule.name)});
    }
    rules_ = nullptr;
  }

  void apply(http::Fields& trailers) const {
    if (rules_ != nullptr) return drop_removed_and_set_fields(*rules_, trailers);
    for (const http::Field& unwanted : *names_) remove_field(trailers, unwanted.name);
  }

 private:
  const HeaderRules* rules_;
  http::Fields* names_ = nullptr;
};

class RequestTrailersFilter final : public request::TrailerFilter {
 public:
  RequestTrailersFilter(Request& request, http::Stream& stream, const HeaderRules& rules)
      : TrailerFilter(request, stream), rules_(rules) {}

 private:
  void remove_unwanted(http::Fields& trailers) const override { rules_.apply(trailers); }
  void send_head(http::ResponseHead& head) override {
    if (head.traits.is_long_lived) rules_.outlive_config(request().arena());
    outer().send_head(head);
  }

  TrailerRules rules_;
};

class RequestHeadersHandler final : public request::Handler {
 public:
  explicit RequestHeadersHandler(const HeaderRules& rules) : rules_(rules) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    http::RequestHead& head = *request.upstream_head;
    apply_rules(rules_, request, false, head.fields);
    const std::string_view host = head.fields.value_of(http::FieldId::host);
    if (http::is_valid_authority(host)) head.authority = host;
    head.fields.remove(http::FieldId::host);
    if (!request.routed_head->framing.has_body) return next(request, stream);
    return request::make_filter<RequestTrailersFilter>(request, stream, next, rules_);
  }

 private:
  const HeaderRules& rules_;
};

class ResponseHeadersFilter final : public request::Filter {
 public:
  ResponseHeadersFilter(Request& request, http::Stream& stream, const HeaderRules& rules)
      : Filter(request, stream), rules_(rules) {}

 private:
  bool allows_splice() const override { return true; }

  void send_head(http::ResponseHead& head) override {
    if (head.is_interim()) {
      drop_removed_and_set_fields(rules_.rules(), head.fields);
    } else {
      apply_to_final_head(head);
    }
    // Restore Vary: Accept-Encoding if a rule removed it, or caches would mix up the codings.
    if (head.traits.varies_by_coding) http::vary_by_coding(head.fields);
    if (head.traits.is_long_lived) rules_.outlive_config(request().arena());
    outer().send_head(head);
  }

  // The rules read the response as it was before any of them ran.
  void apply_to_final_head(http::ResponseHead& head) {
    Request& answered = request();
    answered.outcome.status = answered.final_status(head.status);
    if (answered.config().extensions.get<request::KeptHeads>().sent)
      answered.response_head = &head.copy_to(answered.arena());
    apply_rules(rules_.rules(), answered, answered.outcome.status < 400, head.fields);
  }

  void send_end(const http::Fields& trailers) override {
    if (trailers.empty()) return outer().send_end(trailers);
    http::Fields& kept = trailers.copy_in_arena();
    rules_.apply(kept);
    outer().send_end(kept);
  }

  TrailerRules rules_;
};

std::vector<Key> option_keys() {
  return {
      route_key("request_headers", &Settings::request_headers, request_header_rules(), "{}",
                "Changes to the request headers that are sent to the backend. They are applied after "
                "proxyd's own changes."),
      route_key("response_headers", &Settings::response_headers, response_header_rules(), "{}",
                "Changes to the headers of every response, whether it comes from a backend or from proxyd."),
  };
}

void describe(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  const auto& settings = route.get<Settings>();
  for (const HeaderRules* rules : {&settings.request_headers, &settings.response_headers}) {
    for (const auto* list : {&rules->set, &rules->add, &rules->on_success}) {
      for (const HeaderValue& rule : *list)
        traits.highest_capture = std::max(traits.highest_capture, rule.value.highest_capture());
    }
  }
  for (const auto* list : {&settings.request_headers.set, &settings.request_headers.add}) {
    for (const HeaderValue& rule : *list) traits.note_sent_to_backend(rule.value);
  }
}

void check_route(Binder& binder, const Node& node, const Route& route) {
  if (!route.get<routing::RouteTraits>().reaches_application)
    routing::warn_of_unused(binder, node, {"request_headers"}, "`backend` or `job`");
}

void install(routing::RouteBuilder& route) {
  const auto& settings = route.settings<Settings>();
  if (!settings.response_headers.empty()) {
    route.add<request::FilterHandler<ResponseHeadersFilter, HeaderRules>>(
        routing::Phase::response_headers, std::cref(settings.response_headers));
  }
  if (!settings.request_headers.empty() && route.traits().reaches_application)
    route.add<RequestHeadersHandler>(routing::Phase::request_headers, std::cref(settings.request_headers));
}

}  // namespace

const routing::Module kModule{
    .option_keys = option_keys, .describe = describe, .check_route = check_route, .install = install};

}  // namespace proxyd::headers
