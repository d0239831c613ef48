#pragma once

#include <vector>

#include "config/binder.h"
#include "request/routing/route_traits.h"

// The keys `php`, `script` and `params`, and their checks.
namespace proxyd::cgi {

std::vector<config::Key> action_keys();
std::vector<config::Key> option_keys();
void check_route(config::Binder& binder, const config::Node& node, const config::Route& route);

// Whether some backend of the route speaks FastCGI or uwsgi.
bool takes_variables(const config::Config& config, const routing::RouteTraits& traits);

}  // namespace proxyd::cgi
