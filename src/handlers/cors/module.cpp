#include "handlers/cors/module.h"

#include "config/route_types.h"
#include "handlers/cors/policy.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::cors {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;

constexpr http::Fault kForeignOrigin{http::FaultKind::denied, "pages of this origin may not use the route",
                                     "routes[].cors.origins"};

struct Settings {
  std::optional<Policy> policy;
};

// A preflight carries no credentials, so it is answered before `auth`. Other responses are marked as they
// leave, so that a download or an error page from another route is marked too.
class CorsHandler final : public request::Handler, request::HeadEditor {
 public:
  explicit CorsHandler(const Policy& policy) : policy_(policy) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain next) const override {
    if (request.fault_to_answer != nullptr || !http::is_preflight(*request.routed_head)) {
      request.cors = this;
      return next(request, stream);
    }
    request.cors = nullptr;
    if (!policy_.accepts(request.head.fields.joined("Origin")))
      return refuse(request, stream, kForeignOrigin);
    http::ResponseHead& head = make_head(request, 204);
    policy_.answer_preflight(request.head.fields, head.fields);
    return respond(request, stream, head, {});
  }

 private:
  void edit(const Request& request, http::ResponseHead& head) const override {
    policy_.mark_response(request.head.fields, head.fields);
  }

  const Policy& policy_;
};

// Reads a list of tokens, and joins it as a field's value.
Type<std::optional<std::string>> token_list(const std::string& what, bool is_upper_case) {
  const auto parse = [what, is_upper_case](std::string_view text, std::string_view) -> Result<std::string> {
    if (text.empty() || !http::kTokenChars.contains_all(text))
      return Error{concat("is not ", what, "; write several as [A, B]")};
    return is_upper_case ? uppercase(text) : std::string(text);
  };
  const Type<std::vector<std::string>> list = list_of(scalar<std::string>(what, parse));
  return {list.shape, [list](Binder& binder, const Node& node, std::optional<std::string>& joined) {
            std::vector<std::string> tokens;
            list.read(binder, node, tokens);
            joined.emplace();
            for (const std::string& token : tokens) *joined += concat(joined->empty() ? "" : ", ", token);
          }};
}

void check_policy(Binder& binder, const Node& node, const Policy& policy) {
  if (policy.origins.empty() && (node.kind != Node::Kind::map || node.find("origins") != nullptr))
    binder.mistake(node.at, "at least one origin is needed, such as https://app.example.com");
  if (!policy.credentials) return;
  if (std::ranges::any_of(policy.origins, [](const OriginRule& rule) {
        return rule.accepts("null") || rule.accepts("https://any.invalid");
      }))
    binder.mistake(node.at,
                   "with `credentials`, an origin such as * or null would let any site act as your users: "
                   "list the origins");
  for (const std::optional<std::string>* list : {&policy.methods, &policy.headers, &policy.expose}) {
    if (*list && http::list_has(**list, "*"))
      binder.mistake(node.at,
                     "with `credentials`, browsers take * for a name: list the names, or leave the key out");
  }
}

std::vector<Key> option_keys() {
  const auto parse_origin = [](std::string_view text, std::string_view) { return OriginRule::parse(text); };
  const Type<Policy> type = section<Policy>(
      {
          {"origins", &Policy::origins, list_of(scalar<OriginRule>("an origin", parse_origin)),
           Default::required(),
           "The origins whose pages may read responses: `https://app.example.com`, `https://*.example.com`, "
           "`~` and a "
           "regular expression for the whole origin, or `*` for all."},
          {"methods", &Policy::methods, token_list("a method", true), Default::unset("those asked for"),
           "The methods that those pages may use."},
          {"headers", &Policy::headers, token_list("a header's name", false),
           Default::unset("those asked for"), "The request headers that those pages may send."},
          {"expose", &Policy::expose, token_list("a header's name", false),
           Default::unset("those that the backend exposes"),
           "The response headers that those pages may read, beyond the basic ones."},
          {"credentials", &Policy::credentials, boolean(), "false",
           "Let those pages send cookies and HTTP logins."},
          {"max_age", &Policy::max_age, duration({.off = Duration::zero()}), "2h",
           "How long a browser may remember the answer to a preflight."},
      },
      "origins");
  return {
      route_key("cors", &Settings::policy, off_or(checked(type, check_policy)), "off",
                "Answers [CORS](access.md#cors) preflights, and sets the CORS headers of every response.")};
}

void describe(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  traits.answers_preflights = route.get<Settings>().policy.has_value();
}

void install(routing::RouteBuilder& route) {
  if (const auto& policy = route.settings<Settings>().policy)
    route.add<CorsHandler>(routing::Phase::cors, std::cref(*policy));
}

}  // namespace

const routing::Module kModule{.option_keys = option_keys, .describe = describe, .install = install};

}  // namespace proxyd::cors
