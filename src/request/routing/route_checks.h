#pragma once

#include "config/binder.h"

// Helpers for the modules' checks of route keys. `route` is the route's node in the config file.
namespace proxyd::routing {

// Which of `keys` the route has, and has not turned off.
std::vector<std::string_view> keys_in(const config::Node& route, const std::vector<std::string_view>& keys);
// Reports a mistake if `given` has more than one key.
void allow_one(config::Binder& binder, const config::Node& route, const std::vector<std::string_view>& given);
// Warns of each of `keys` that the route gives, since it lacks the `needed` key that they depend on.
void warn_of_unused(config::Binder& binder, const config::Node& route,
                    const std::vector<std::string_view>& keys, std::string_view needed);

}  // namespace proxyd::routing
