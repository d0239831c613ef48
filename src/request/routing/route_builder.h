#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "request/routing/module.h"
#include "request/routing/route_entry.h"

namespace proxyd::routing {

class RouteTable;

// A handler's position in its route's chain. A request passes through the phases from first to last, and its
// response passes through their filters in reverse. Within a phase, handlers are in module order.
enum class Phase : uint8_t {
  client_limits,  // the only phase for a request that matches no route
  route_limits,
  access,
  bandwidth,
  // These five see every response of the route, error pages too.
  reroute_on,
  compression,
  vary,
  response_headers,
  cors,
  prepare,  // for whatever must happen before the request first waits
  auth,
  user_limits,      // a rate whose key comes from `auth`
  download_fields,  // what a backend sent beside X-Accel-Redirect
  response_rewriting,

  response_buffering,
  rewrite,
  first_action,  // ends the chain, and reroutes a request that it declines
  script,        // finds Request::script, or else answers
  forwarding,    // makes Request::upstream_head
  before_body,
  body,
  request_headers,
  variables,  // for FastCGI and uwsgi
  cache,
  action,      // ends the chain
  error_page,  // ends the error chain
};

// The argument of a module's `install` hook. It gives one route's settings, and collects its handlers.
class RouteBuilder {
 public:
  // The handlers go in `route`, which is one of the entry's.
  RouteBuilder(RouteTable& table, const RouteEntry& entry, request::Route& route)
      : table_(table), entry_(entry), route_(route) {}

  // The objects that these return outlive the route's handlers.
  const config::Config& config() const;
  const RouteTable& table() const { return table_; }
  const RouteEntry& entry() const { return entry_; }
  const RouteTraits& traits() const { return entry_.traits; }
  template <class Settings>
  const Settings& settings() const {
    return entry_.settings.get<Settings>();
  }

  // Adds a `HandlerType(arguments...)`. An argument that the handler keeps by reference needs std::cref().
  template <class HandlerType, class... Arguments>
  void add(Phase phase, Arguments... arguments) {
    steps_.push_back({phase, [=] { return std::make_unique<const HandlerType>(arguments...); }});
  }
  // Compiles a route that no matcher leads to, for Request::reroute().
  const request::Route& add_internal_route(config::Route settings);
  void disable_access_log() { route_.is_logged = false; }
  request::RouteReport& edit_report();

  // Calls each module's `install` hook, and builds the entry's main and error chains. Phases after `last` are
  // left out of the main chain.
  void build(Modules modules, Phase last);

 private:
  // Some handlers appear in both chains, so a step stores a factory.
  struct Step {
    Phase phase;
    std::function<std::unique_ptr<const request::Handler>()> make_handler;
  };

  RouteTable& table_;
  const RouteEntry& entry_;
  request::Route& route_;
  std::shared_ptr<request::RouteReport> report_;
  std::vector<Step> steps_;
};

}  // namespace proxyd::routing
