#include "config/route_types.h"
#include "config/wording.h"
#include "handlers/local/error_pages.h"
#include "handlers/local/module.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::local {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;

struct Respond {
  uint32_t status = 0;
  std::string body;
};

struct RespondSettings {
  std::optional<Respond> respond;
};

class RespondHandler final : public request::Handler {
 public:
  RespondHandler(const Respond& answer, const ErrorPages& pages) : answer_(answer), pages_(pages) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    const auto status = static_cast<uint16_t>(answer_.status);
    if (!answer_.body.empty() || !pages_.by_status.contains(status))
      return respond(request, stream, status, answer_.body, request::kPlainText);
    http::ResponseHead& head = make_head(request, status);
    head.fields.add({"Content-Type", request::kPlainText, http::FieldId::content_type});
    return respond_with_page(request, stream, pages_, head, {});
  }

 private:
  const Respond& answer_;
  const ErrorPages& pages_;
};

void check_respond(Binder& binder, const Node& node, const Respond& respond) {
  const Node* status = node.find("status");
  const std::string& written = (status != nullptr ? *status : node).as_written();
  if (written == "444") {
    binder.warn(
        node.at,
        "444 closes the connection only in nginx, and proxyd sends it as a status: write `close: true`");
  }
  if (respond.status == 0 || respond.body.empty() ||
      http::status_allows_body(static_cast<uint16_t>(respond.status)))
    return;
  binder.mistake(node.at, concat("a ", printable(written), " cannot have a body"));
}

Type<std::string> any_text() {
  return scalar<std::string>("text", [](std::string_view value, std::string_view) -> Result<std::string> {
    return std::string(value);
  });
}

std::vector<Key> respond_keys() {
  const Type<Respond> type = section<Respond>(
      {
          {"status", &Respond::status, number({.min = 200, .max = 599}), "200",
           "The status code of the response."},
          {"body", &Respond::body, any_text(), "\"\"",
           "The body of the response. It is sent as plain text, unless `response_headers` sets a "
           "`Content-Type`. If it is empty and `error_pages` has a page for the status, that page is sent."},
      },
      "status");
  return {route_key("respond", &RespondSettings::respond, optional(checked(type, check_respond)),
                    Default::unset("none"), "Action: send a fixed response.")};
}

void describe_respond(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  if (const auto& answer = route.get<RespondSettings>().respond)
    traits.fixed_status = static_cast<uint16_t>(answer->status);
}

void install_respond(routing::RouteBuilder& route) {
  if (const auto& answer = route.settings<RespondSettings>().respond)
    route.add<RespondHandler>(routing::Phase::action, std::cref(*answer),
                              std::cref(route.settings<ErrorPages>()));
}

}  // namespace

const routing::Module kRespondModule{
    .action_keys = respond_keys, .describe = describe_respond, .install = install_respond};

}  // namespace proxyd::local
