#pragma once

#include "request/template.h"

namespace proxyd::local {

// Expands `to` into a Location. Leading slashes are merged unless `to` itself starts with two, so that a
// client's path cannot turn a local redirect into one to another site.
std::string_view redirect_target(const request::Template& to, const request::Request& request);

}  // namespace proxyd::local
