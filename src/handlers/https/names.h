#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "config/binder.h"

namespace proxyd::https {

// In Config::extensions. It has each name that a listener with `tls: auto` serves, even one that a configured
// certificate covers.
struct SecurePorts {
  std::unordered_map<std::string, uint16_t> by_name;
};

// Fills in Config::automatic_names and SecurePorts, and reports settings that would have no effect.
void collect_names(config::Binder& binder, const config::Node& root);

}  // namespace proxyd::https
