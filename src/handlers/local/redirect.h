#pragma once

#include "request/template.h"

namespace proxyd::local {

// The Location for a redirect. It leads to another site only if `to` says so itself.
std::string_view redirect_target(const request::Template& to, const request::Request& request);

}  // namespace proxyd::local
