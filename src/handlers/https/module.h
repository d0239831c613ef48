#pragma once

#include "request/routing/module.h"

namespace proxyd::https {

// What `tls: auto` means for requests. It finds Config::automatic_names among the routes, answers http-01
// challenges, and redirects plain requests.
extern const routing::Module kModule;

}  // namespace proxyd::https
