#pragma once

#include <deque>
#include <vector>

#include "request/routing/guards.h"
#include "request/routing/module.h"

namespace proxyd::routing {

// The routes of one config, compiled to chains of handlers. It is immutable once built, so any thread may use
// it.
class RouteTable final : Pinned, public request::RouteFinder {
 public:
  // `config` and `modules` outlive the table.
  RouteTable(const config::Config& config, Modules modules);

  // Identifies the client of a request whose head has been parsed, and sets its first route.
  void begin(request::Request& request) const;
  // Call Request::begin() first. A request that matches no route gets unmatched().
  const request::Route& find(request::Request& request) const override;
  // The first route whose matchers take the request, regardless of guards. Null if there is none.
  const RouteEntry* first_match(const request::Request& request) const;
  // It has the options of `route_defaults`, and answers 404.
  const request::Route& unmatched() const { return unmatched_.route; }

  const config::Config& config() const { return config_; }
  // The routes in the file, in order.
  std::span<const RouteEntry> entries() const { return routes_; }
  // Searches all the routes. It gives null for one that only refuses, such as unmatched().
  const RouteEntry* entry_of(const request::Route& route) const;
  const Guards& guards() const { return guards_; }
  // The routes that modules have generated, which come before those in the file.
  const Router& reserved() const { return reserved_router_; }

 private:
  friend class RouteBuilder;

  config::Route& keep_generated(config::Route settings);
  std::vector<RouteEntry> make_reserved_entries();
  const request::Route& add_internal_route(config::Route settings, const PathRule& path);
  void add_interceptor(std::unique_ptr<const Interceptor> interceptor);
  void compile(RouteEntry& entry);
  void compile_refusal(RouteEntry& entry, const http::Fault& fault);

  const config::Config& config_;
  Modules modules_;
  std::deque<config::Route> generated_settings_;
  std::deque<RouteEntry> internal_;
  // Each route owns its interceptor.
  std::vector<std::pair<const Interceptor*, const request::Route*>> interceptors_;
  std::vector<RouteEntry> reserved_;
  std::vector<RouteEntry> routes_;
  RouteEntry unmatched_{config_.route_defaults};
  RouteEntry ambiguous_{config_.route_defaults};
  RouteEntry not_internal_{config_.route_defaults};
  Router reserved_router_{reserved_};
  Router router_{routes_};
  Guards guards_{routes_, router_};
};

}  // namespace proxyd::routing
