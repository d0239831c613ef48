#pragma once

#include <set>
#include <string>

#include "request/routing/module.h"

namespace proxyd::forwarding {

// In Config::extensions: the fields in which some route's `auth` tells an application who the client is. They
// are removed from clients' requests on every route, since an open route may lead to the same application.
struct IdentityFields {
  std::set<std::string> names;
};

// Builds Request::upstream_head for every route that reaches an application. The module has no config keys.
extern const routing::Module kModule;

}  // namespace proxyd::forwarding
