#include "handlers/auth/forward.h"

#include <algorithm>
#include <array>

#include "config/schema.h"
#include "handlers/backend/backend_handler.h"
#include "handlers/backend/cgi/variables.h"
#include "handlers/backend/faults.h"
#include "handlers/forwarding/forwarding_fields.h"
#include "handlers/forwarding/module.h"
#include "request/explanation.h"
#include "request/responders.h"
#include "request/subrequest.h"
#include "request/waiting_responder.h"

namespace proxyd::auth {
namespace {

using http::FieldId;
using request::HandlerChain;
using request::Request;

constexpr http::Fault kNoAnswer{http::FaultKind::auth_unavailable, "the auth service gave no answer",
                                "routes[].auth.forward"};
// The body of a 2xx is read only so that the connection can be reused.
constexpr size_t kLongestIgnoredBody = 64 * kKiB;

// A service would believe a client's copy of any of these about the request that it is judging.
constexpr auto kQuestionFields =
    std::to_array<std::string_view>({"X-Forwarded-Method", "X-Forwarded-Uri", "X-Original-URL",
                                     "X-Original-URI", "X-Original-Method", "X-Auth-Request-Redirect"});

bool is_among(std::string_view name, const auto& names) {
  return std::ranges::any_of(names,
                             [name](std::string_view each) { return http::names_look_alike(each, name); });
}

// The service must see the client's credentials, even if its answer will replace them.
bool is_withheld(const http::Field& field, const Forward& settings) {
  if (field.id == FieldId::authorization || field.id == FieldId::cookie) return false;
  return field.id == FieldId::upgrade || http::is_precondition_or_range(field.name) ||
         equals_ignoring_case(field.name, "Trailer") || is_among(field.name, kQuestionFields) ||
         is_among(field.name, settings.copy_headers);
}

// After a reroute it names the new target, so that a service that decides by path judges what will be served.
http::RequestHead& make_question(const Request& request, const Forward& settings) {
  const http::RequestHead& asked = *request.routed_head;
  const request::Client& client = request.client;
  http::RequestHead& head = forwarding::make_forwarded_head(asked, client, request.config().clients);
  head.method = "GET";
  head.target = settings.path;
  head.framing = {};
  head.accepts_trailers = false;
  head.fields.remove_if([&settings](const http::Field& field) { return is_withheld(field, settings); });
  head.fields.add("X-Forwarded-Method", asked.method);
  head.fields.add("X-Forwarded-Uri", request.target.forwarded);
  head.fields.add("X-Original-Method", asked.method);
  head.fields.add("X-Original-URL",
                  request.arena().join({client.scheme, "://", client.authority, request.target.forwarded}));
  backend::set_own_variables(request.config().backends[settings.backend], backend::OwnRequest::question,
                             head);
  return head;
}

void set_identity(Request& request, std::string_view name, std::string_view value) {
  http::Fields*& identity = request.auth.identity;
  if (identity == nullptr) identity = &request.arena().make<http::Fields>(request.arena());
  identity->remove(name);
  identity->add(name, value);
}

// The stream of the subrequest. It passes a refusal on as the response, and swallows a 2xx.
class QuestionResponder final : public request::WaitingResponder<request::SubrequestFilter> {
 public:
  QuestionResponder(HandlerChain next, Request& request, http::Stream& stream, const Forward& settings,
                    http::RequestHead& question, const request::Route& service_route)
      : WaitingResponder(next, request, stream, question, service_route), settings_(settings) {
    subrequest().upstream_head = &question;
  }

 private:
  enum class Phase : uint8_t { asking, admitting, refusing };

  void send_head(http::ResponseHead& head) override {
    if (head.is_interim()) return;
    if (head.status / 100 != 2) return relay_refusal(head);
    phase_ = Phase::admitting;
    answer_ = &head.copy_to(request().arena());
    if (head.traits.is_long_lived) admit();
  }

  size_t credit(size_t wanted) override {
    return phase_ == Phase::refusing ? outer().credit(wanted) : wanted;
  }

  void send_data(Slice bytes) override {
    if (phase_ == Phase::refusing) return outer().send_data(std::move(bytes));
    ignored_bytes_ += bytes.size();
    if (ignored_bytes_ > kLongestIgnoredBody) admit();
  }

  void send_end(const http::Fields& trailers) override {
    phase_ == Phase::refusing ? outer().send_end(trailers) : admit();
  }

  void abort(const http::Fault& fault) override {
    const request::BackendTrace& trace = subrequest().backend;
    request().outcome.fault_detail =
        concat(backend::faults::describe(fault), trace.server ? "; auth server " : "", trace.server_name());
    outer().abort(kNoAnswer);
  }

  // The question was a GET even if the client sent HEAD.
  void relay_refusal(http::ResponseHead& head) {
    phase_ = Phase::refusing;
    head.traits.request_body = http::BodyUse::ignored;
    const bool drops_body = request().head.is_head() && std::exchange(head.framing.has_body, false);
    if (drops_body) set_inner(nullptr);
    outer().send_head(head);
    if (drops_body && !is_cancelled()) outer().send_end(http::no_fields());
  }

  void admit() {
    request().auth.answer = answer_;
    for (const std::string& name : settings_.copy_headers)
      set_identity(request(), request().arena().copy(name), answer_->fields.joined(name));
    for (const http::Field& field : answer_->fields) {
      if (equals_ignoring_case(field.name, "Set-Cookie")) request().add_to_response(field.name, field.value);
    }
    run_rest_of_chain();
  }

  const Forward& settings_;
  Phase phase_ = Phase::asking;
  const http::ResponseHead* answer_ = nullptr;
  size_t ignored_bytes_ = 0;
};

Result<std::string> parse_copied_name(std::string_view name, std::string_view /*folder*/) {
  if (name.empty() || !http::kTokenChars.contains_all(name) || name.find('*') != kNowhere)
    return Error{"is not a header's name; write several as [Remote-User, Remote-Groups]"};
  if (http::is_connection_field(http::identify(name)))
    return Error{"belongs to one connection, so it cannot be copied"};
  return std::string(name);
}

// Open routes still need the client's credentials, and proxyd has its own rules for the forwarding fields.
void note_identity_fields(config::Binder& binder, const config::Node& /*node*/,
                          const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    std::set<std::string>& everywhere = binder.config().extensions.edit<forwarding::IdentityFields>().names;
    if (http::identify(name) == FieldId::other) everywhere.insert(lowercase(name));
  }
}

}  // namespace

config::Type<Forward> forward_type() {
  return config::section<Forward>(
      {
          {"backend", &Forward::backend, config::backend_reference(), config::Default::required(),
           "The service to ask. Its timeouts, retries and TLS settings are those of that backend."},
          {"path", &Forward::path, config::request_target(), "/",
           "The path to request from the service, with GET."},
          {"copy_headers", &Forward::copy_headers,
           checked(list_of(config::scalar<std::string>("a header's name", parse_copied_name)),
                   note_identity_fields),
           "[]",
           "The headers of a 2xx answer to give the application. The client's own are removed, under any "
           "spelling."},
      },
      "backend");
}

ForwardHandler::ForwardHandler(const Forward& settings, request::AuthState::Check check)
    : settings_(settings), check_(check) {
  service_route_.handlers.push_back(
      std::make_unique<backend::BackendHandler>(settings.backend, call_options_));
}

http::ResponderPtr ForwardHandler::handle(Request& request, http::Stream& stream, HandlerChain next) const {
  if (request.auth.has_passed(check_)) return next(request, stream);
  // A service behind proxyd's own listener would otherwise be asked about its own questions for ever.
  if (forwarding::is_looping(request.head)) return refuse(request, stream, forwarding::kLoop);
  return http::ResponderPtr(new QuestionResponder(next, request, stream, settings_,
                                                  make_question(request, settings_), service_route_));
}

http::ResponderPtr ForwardHandler::explain(Request& request, http::Stream& stream, HandlerChain next,
                                           request::Explanation& explanation) const {
  if (request.auth.has_passed(check_)) return next(request, stream);
  explanation.note("auth.forward", concat("asks ", request.config().backends[settings_.backend].name, " at ",
                                          settings_.path, "; what follows is for a 2xx"));
  for (const std::string& name : settings_.copy_headers)
    set_identity(request, name, "(from the auth service)");
  return next(request, stream);
}

}  // namespace proxyd::auth
