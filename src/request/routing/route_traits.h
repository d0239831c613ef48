#pragma once

#include <cstdint>
#include <string>

#include "request/auth_state.h"
#include "request/routing/address_rules.h"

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
  std::string destination;                      // equal for two routes that send a request to the same place
  uint16_t fixed_status = 0;                    // the status, if every request gets the same answer
  const AddressRules* address_rules = nullptr;  // in the route's settings; null if it admits everyone
  request::AuthState::Check auth = nullptr;     // in the route's settings; null if it has no `auth`
  size_t highest_capture = 0;                   // the highest $N that it uses
  // The largest body that the route's action buffers, regardless of `buffer_request`.
  uint64_t largest_stored_body = 0;
  bool has_reserved_routes = false;  // a module generates routes from it, with its address rules
  bool is_generated = false;         // a module made it from a route in the file

  bool admits(const os::IpAddress& client) const {
    return address_rules == nullptr || address_rules->admits(client);
  }
};

}  // namespace proxyd::routing
