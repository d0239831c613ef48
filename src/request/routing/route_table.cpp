#include "request/routing/route_table.h"

#include "request/responders.h"
#include "request/routing/route_builder.h"

namespace proxyd::routing {
namespace {

constexpr http::Fault kNoRoute{http::FaultKind::not_found, "no route matches", "routes"};

class RefusingHandler final : public request::Handler {
 public:
  explicit RefusingHandler(const http::Fault& fault) : fault_(fault) {}

  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain /*next*/) const override {
    return request::refuse(request, stream, fault_);
  }

 private:
  http::Fault fault_;
};

}  // namespace

RouteTable::RouteTable(const config::Config& config, Modules modules)
    : config_(config),
      modules_(modules),
      reserved_(make_reserved_entries()),
      routes_(config.routes.begin(), config.routes.end()) {
  for (std::vector<RouteEntry>* entries : {&reserved_, &routes_}) {
    for (RouteEntry& entry : *entries) RouteBuilder(*this, entry).build(modules_, Phase::action);
  }
  compile_refusal(unmatched_, kNoRoute);
  compile_refusal(ambiguous_, kAmbiguousPath);
}

const request::Route& RouteTable::find(request::Request& request) const {
  const std::string_view path = request.target.path;
  const RouteEntry* matched =
      reserved_.empty() ? nullptr : reserved_router_.find(request, path, request.captures);
  const RouteEntry* guard = nullptr;
  if (matched != nullptr) {
    guard = guards_.find_refusal_under(matched->match.path, request);
  } else {
    matched = router_.find(request, path, request.captures);
    guard = guards_.find_refusal(request, matched);
  }
  if (guard == nullptr) return matched != nullptr ? matched->route : unmatched();
  request.captures = {};
  return guard->route;
}

config::Route& RouteTable::keep_generated(config::Route settings) {
  describe_route(modules_, config_, settings);
  settings.edit<RouteTraits>().is_generated = true;
  return generated_settings_.emplace_back(std::move(settings));
}

std::vector<RouteEntry> RouteTable::make_reserved_entries() {
  std::vector<RouteEntry> entries;
  for (const Module* module : modules_) {
    if (module->reserved_routes == nullptr) continue;
    for (config::Route& settings : module->reserved_routes(config_))
      entries.emplace_back(keep_generated(std::move(settings)));
  }
  return entries;
}

const request::Route& RouteTable::add_internal_route(config::Route settings) {
  RouteEntry& entry = internal_.emplace_back(keep_generated(std::move(settings)));
  RouteBuilder(*this, entry).build(modules_, Phase::action);
  return entry.route;
}

void RouteTable::compile_refusal(RouteEntry& entry, const http::Fault& fault) {
  RouteBuilder(*this, entry).build(modules_, Phase::client_limits);
  entry.route.handlers.push_back(std::make_unique<RefusingHandler>(fault));
}

}  // namespace proxyd::routing
