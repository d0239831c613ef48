#include "handlers/local/error_pages.h"

#include "config/route_types.h"
#include "config/wording.h"
#include "handlers/local/module.h"
#include "request/error_response.h"
#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::local {
namespace {

using namespace config;
using request::HandlerChain;
using request::Request;

class ErrorPageHandler final : public request::Handler {
 public:
  explicit ErrorPageHandler(const ErrorPages& pages) : pages_(pages) {}

  http::ResponderPtr handle(Request& request, http::Stream& stream, HandlerChain /*next*/) const override {
    return respond_with_fault(request, stream, pages_, *request.fault_to_answer);
  }

 private:
  const ErrorPages& pages_;
};

// A route's pages are merged into those of `route_defaults`.
Type<std::map<uint16_t, Attachment>> pages_by_status() {
  return {{"map from a status to a path"}, [](Binder& binder, const Node& node, auto& pages) {
            if (!binder.expect_map(node)) return;
            for (const Entry& entry : node.entries) {
              const uint64_t status = parse_decimal(entry.key).value_or(0);
              if (status < 400 || status > 599)
                binder.mistake(entry.at, concat(quote(entry.key), " is not a status from 400 to 599"));
              attachment().read(binder, *entry.value, pages[static_cast<uint16_t>(status)]);
            }
          }};
}

std::vector<Key> error_pages_keys() {
  return {route_key("error_pages", &ErrorPages::by_status, pages_by_status(), "{}",
                    "The files to send as the body of proxyd's own error responses, by status, such as "
                    "`{502: down.html}`. The files are read again on each reload.")};
}

void install_error_pages(routing::RouteBuilder& route) {
  route.add<ErrorPageHandler>(routing::Phase::error_page, std::cref(route.settings<ErrorPages>()));
}

}  // namespace

const routing::Module kErrorPagesModule{.option_keys = error_pages_keys, .install = install_error_pages};

http::ResponderPtr respond_with_page(Request& request, http::Stream& stream, const ErrorPages& pages,
                                     http::ResponseHead& head, std::string_view body) {
  const auto found = pages.by_status.find(head.status);
  if (found == pages.by_status.end()) return respond(request, stream, head, body);
  const Attachment& page = found->second;
  if (!page.path.ends_with(".txt")) {
    head.fields.find(http::FieldId::content_type)->value =
        page.path.ends_with(".json") ? "application/json" : "text/html; charset=utf-8";
  }
  return respond(request, stream, head, page.bytes());
}

http::ResponderPtr respond_with_fault(Request& request, http::Stream& stream, const ErrorPages& pages,
                                      const http::Fault& fault) {
  http::ResponseHead& head = make_head(request, fault.status());
  return respond_with_page(request, stream, pages, head, request::make_error_response(fault, head));
}

}  // namespace proxyd::local
