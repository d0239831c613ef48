#include <array>
#include <map>

#include "config/route_types.h"
#include "config/wording.h"
#include "handlers/reroute/module.h"
#include "request/filter.h"
#include "request/routing/route_builder.h"
#include "request/targets.h"
#include "request/template_schema.h"

namespace proxyd::reroute {
namespace {

using namespace config;
using request::Request;

// A client needs these to act on the status that it gets.
constexpr auto kStatusFields =
    std::to_array<std::string_view>({"WWW-Authenticate", "Retry-After", "Allow", "Location", "Proxy-Status"});

struct Page {
  request::Template to;
  std::optional<uint32_t> status;  // what a 200 of the page becomes; if unset, the status that is replaced
};

struct Pages {
  std::map<uint16_t, Page> by_status;
};

class RerouteOnStatusFilter final : public request::Filter {
 public:
  RerouteOnStatusFilter(Request& request, http::Stream& stream, const Pages& pages)
      : Filter(request, stream), pages_(pages) {}

 private:
  bool allows_splice() const override { return true; }

  void send_head(http::ResponseHead& head) override {
    const auto page = pages_.by_status.find(head.status);
    if (page == pages_.by_status.end() || !request().may_reroute || has_page_failed(head.status))
      return outer().send_head(head);
    request().outcome.status = head.status;
    const std::optional<http::Target> target = replace_target(request(), page->second.to);
    if (!target) return outer().send_head(head);
    show_page(head, *target, reach_of(request(), page->second.to, *target),
              static_cast<uint16_t>(page->second.status.value_or(head.status)));
  }

  // Asking again would not help a client that the page's own route refuses, and would multiply a server's
  // timeout.
  bool has_page_failed(uint16_t status) const {
    const std::optional<http::Fault>& fault = request().outcome.fault;
    return request().is_error_page &&
           (status == 401 || status == 403 || (fault && !fault->is_clients() && fault->status() == status));
  }

  void show_page(const http::ResponseHead& replaced, const http::Target& target, request::Reach reach,
                 uint16_t status) {
    Request& asked = request();
    for (const http::Field& field : replaced.fields) {
      const auto is_named = [&field](std::string_view name) {
        return equals_ignoring_case(field.name, name);
      };
      if (is_named("Set-Cookie") ||
          (status == replaced.status && std::ranges::any_of(kStatusFields, is_named)))
        asked.add_to_response(field.name, field.value);
    }
    outer().ignore_body();
    // The client's conditions and ranges were for what it asked for, and not for the page.
    asked.become_get().fields.remove_if(
        [](const http::Field& field) { return http::is_precondition_or_range(field.name); });
    asked.kept_status = status;
    asked.is_error_page = true;
    asked.download_fields = nullptr;
    asked.reroute(target, reach);
  }

  const Pages& pages_;
};

void read_page(Binder& binder, const Entry& entry, const Type<Page>& type, std::map<uint16_t, Page>& pages) {
  const uint64_t replaced = parse_decimal(entry.key).value_or(0);
  if (replaced < 200 || replaced > 599)
    return binder.mistake(entry.at, concat(quote(entry.key), " is not a status from 200 to 599"));
  const auto status = static_cast<uint16_t>(replaced);
  pages.erase(status);
  if (is_off(*entry.value)) return;
  const Binder::Scope scope(binder, entry.key);
  Page& page = pages[status];
  type.read(binder, *entry.value, page);
  if (const uint32_t sent = page.status.value_or(status);
      sent != 0 && !http::status_allows_body(static_cast<uint16_t>(sent)))
    binder.mistake(entry.at, "a 204 or a 304 cannot have a page: give another `status`");
}

// A route's pages are merged into those of `route_defaults`.
Type<std::map<uint16_t, Page>> pages_by_status() {
  const Type<Page> page = section<Page>(
      {
          {"to", &Page::to, request::target_type(Stage::response), Default::required(),
           "The path of the page. It is requested with GET, and the query is kept."},
          {"status", &Page::status, optional(number({.min = 200, .max = 599})),
           Default::unset("the status that is replaced"),
           "The status that the client gets if the page answers 200. Any other answer keeps its own."},
      },
      "to");
  return {{"map from a status to a page, or `off`", page.shape.section, ".NAME"},
          [page](Binder& binder, const Node& node, auto& pages) {
            if (is_off(node)) return pages.clear();
            if (!binder.expect_map(node)) return;
            for (const Entry& entry : node.entries) read_page(binder, entry, page, pages);
          }};
}

std::vector<Key> on_status_keys() {
  return {route_key(
      "reroute_on", &Pages::by_status, pages_by_status(), "{}",
      "Replaces a response by its status, such as `{404: /missing}`, with what the routes give for another "
      "path. It covers a backend's responses and proxyd's own.")};
}

void describe_pages(const Config& /*config*/, const Route& route, routing::RouteTraits& traits) {
  for (const auto& [status, page] : route.get<Pages>().by_status) traits.add_reroute(page.to);
}

void install_pages(routing::RouteBuilder& route) {
  if (const auto& pages = route.settings<Pages>(); !pages.by_status.empty())
    route.add<request::FilterHandler<RerouteOnStatusFilter, Pages>>(routing::Phase::reroute_on,
                                                                    std::cref(pages));
}

}  // namespace

const routing::Module kOnStatusModule{
    .option_keys = on_status_keys, .describe = describe_pages, .install = install_pages};

}  // namespace proxyd::reroute
