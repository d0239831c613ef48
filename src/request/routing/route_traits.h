#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "config/config.h"
#include "request/auth_state.h"
#include "request/routing/address_rules.h"
#include "request/template.h"

namespace proxyd::routing {

// What a route's modules tell each other and the router, so that none needs another's settings. Each module
// adds its part in Module::describe.
struct RouteTraits {
  bool uses_target = false;          // its action looks at the path, so a rewrite has an effect
  bool reaches_application = false;  // a backend gets the request, at once or as a job
  bool calls_backend = false;        // a backend may get the request while the client waits
  bool serves_files = false;
  bool reroutes = false;  // its action may hand the request to any other route
  bool answers_preflights = false;
  bool strips_prefix = false;
  bool rewrites_target = false;
  bool copies_fields = false;    // a rule may give the backend the client's cookies under another name
  std::string rewrite_start;     // the text of `rewrite` before any variable
  std::vector<size_t> backends;  // those that may get its requests, as indexes into Config::backends
  std::string destination;       // equal for two routes that send a request to the same place
  uint16_t fixed_status = 0;     // the status, if every request gets the same answer
  const AddressRules* address_rules = nullptr;  // in the route's settings; null if it admits everyone
  request::AuthState::Check auth = nullptr;     // in the route's settings; null if it has no `auth`
  size_t highest_capture = 0;                   // the highest $N that it uses
  // The largest body that the route's action buffers, regardless of `buffer_request`.
  uint64_t largest_stored_body = 0;
  std::vector<std::string> reroute_targets;  // how each path that it reroutes to starts
  bool has_reserved_routes = false;          // a module generates routes from it, with its address rules
  bool is_generated = false;                 // a module made it from a route in the file

  // After a mistake in the config, the index may name no backend.
  void add_backend(const config::Config& config, size_t index) {
    if (index < config.backends.size()) backends.push_back(index);
  }
  // Notes a template that gives a new target.
  void add_reroute(const request::Template& target) {
    highest_capture = std::max(highest_capture, target.highest_capture());
    if (!target.parts.empty() && target.parts.front().is_text())
      reroute_targets.push_back(target.parts.front().text);
  }
  // Notes a template whose value the backend gets.
  void note_sent_to_backend(const request::Template& text) {
    copies_fields = copies_fields || text.uses("cookie_") || text.uses("http_");
  }
  bool admits(const os::IpAddress& client) const {
    return address_rules == nullptr || address_rules->admits(client);
  }
};

}  // namespace proxyd::routing
