#include "request/routing/route_table.h"

#include "request/responders.h"
#include "request/routing/route_builder.h"
#include "request/targets.h"

namespace proxyd::routing {
namespace {

constexpr http::Fault kNoRoute{http::FaultKind::not_found, "no route matches", "routes"};

constexpr http::Fault kNotInternal{http::FaultKind::accel_redirect,
                                   "no route with `internal: true` matches the backend's X-Accel-Redirect",
                                   "routes[].internal"};

std::vector<RouteEntry> make_entries(const std::vector<config::Route>& routes) {
  std::vector<RouteEntry> entries;
  entries.reserve(routes.size());
  for (const config::Route& route : routes) {
    for (const PathRule& path : route.get<Match>().path_rules()) entries.emplace_back(route, path);
  }
  return entries;
}

// Ends a guard's auth_route. The request has passed that guard, so it now finds the next, or its own route.
class ResumingHandler final : public request::Handler {
 public:
  http::ResponderPtr handle(request::Request& request, http::Stream& stream,
                            request::HandlerChain /*next*/) const override {
    return request::reroute(request, stream, request.config_context->routes->find(request));
  }
};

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
      routes_(make_entries(config.routes)) {
  for (std::vector<RouteEntry>* entries : {&reserved_, &routes_}) {
    for (RouteEntry& entry : *entries) compile(entry);
  }
  compile_refusal(unmatched_, kNoRoute);
  compile_refusal(ambiguous_, request::kAmbiguousPath);
  compile_refusal(not_internal_, kNotInternal);
  for (const Module* module : modules) {
    if (module->interceptors == nullptr) continue;
    for (auto& interceptor : module->interceptors(config)) add_interceptor(std::move(interceptor));
  }
  config.extensions.get<WatchedFiles>().refresh();
}

void RouteTable::add_interceptor(std::unique_ptr<const Interceptor> interceptor) {
  config::Route settings = config_.route_defaults;
  settings.edit<Match>() = {.name = std::string(interceptor->name), .action = interceptor->action};
  RouteEntry& entry = internal_.emplace_back(keep_generated(std::move(settings)));
  RouteBuilder(*this, entry, entry.route).build(modules_, Phase::client_limits);
  if (interceptor->limits == Interceptor::Limits::none) entry.route.handlers.clear();
  interceptors_.emplace_back(interceptor.get(), &entry.route);
  entry.route.handlers.push_back(std::move(interceptor));
}

void RouteTable::compile(RouteEntry& entry) {
  RouteBuilder(*this, entry, entry.route).build(modules_, Phase::action);
  if (entry.traits.is_generated || entry.traits.auth == nullptr) return;
  entry.auth_route = std::make_unique<request::Route>();
  RouteBuilder(*this, entry, *entry.auth_route).build(modules_, Phase::auth);
  entry.auth_route->handlers.push_back(std::make_unique<ResumingHandler>());
}

void RouteTable::begin(request::Request& request) const {
  request.begin();
  if (!request.normalize_target()) return request.set_route(ambiguous_.route);
  for (const auto& [interceptor, route] : interceptors_) {
    if (interceptor->takes(request, *this)) return request.set_route(*route);
  }
  request.set_route(find(request));
}

const RouteEntry* RouteTable::first_match(const request::Request& request) const {
  const RouteEntry* reserved = reserved_router_.find(request, request.target.path);
  return reserved != nullptr ? reserved : router_.find(request, request.target.path);
}

const RouteEntry* RouteTable::entry_of(const request::Route& route) const {
  const auto search = [&route](const auto& entries) -> const RouteEntry* {
    const auto found = std::ranges::find_if(entries, [&route](const RouteEntry& entry) {
      return &entry.route == &route || entry.auth_route.get() == &route;
    });
    return found != entries.end() ? &*found : nullptr;
  };
  for (const RouteEntry* found : {search(routes_), search(reserved_), search(internal_)}) {
    if (found != nullptr) return found;
  }
  return nullptr;
}

const request::Route& RouteTable::find(request::Request& request) const {
  const std::string_view path = request.target.path;
  const RouteEntry* matched = reserved_.empty() ? nullptr : reserved_router_.find(request, path);
  const RouteEntry* guard = nullptr;
  if (matched != nullptr) {
    guard = guards_.find_refusal_under(*matched, request);
  } else {
    matched = router_.find(request, path);
    if (matched != nullptr && guards_.internal_paths().would_expose(request, *matched)) matched = nullptr;
    guard = guards_.find_refusal(request, matched);
  }
  if (guard != nullptr) return Guards::answer_of(*guard, request);
  if (matched == nullptr)
    return request.reach == request::Reach::internal ? not_internal_.route : unmatched();
  matched->matchers.capture(request, path);
  return matched->route;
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

const request::Route& RouteTable::add_internal_route(config::Route settings, const PathRule& path) {
  RouteEntry& entry = internal_.emplace_back(keep_generated(std::move(settings)), path);
  compile(entry);
  return entry.route;
}

void RouteTable::compile_refusal(RouteEntry& entry, const http::Fault& fault) {
  RouteBuilder(*this, entry, entry.route).build(modules_, Phase::client_limits);
  entry.route.handlers.push_back(std::make_unique<RefusingHandler>(fault));
}

}  // namespace proxyd::routing
