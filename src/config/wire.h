#pragma once

#include <string>

#include "config/binder.h"

namespace proxyd::config {

// The inverse of from_wire(), for a tree that bound without mistakes. Positions are left out.
std::string to_wire(const Node& root, const Context& context);

}  // namespace proxyd::config
