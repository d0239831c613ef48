#pragma once

#include <string>

#include "config/schema.h"

namespace proxyd::config {

// The text that `proxyd -T` prints. `root` has its includes merged, and has been bound with `context` and no
// mistake.
std::string dump_config(const Schema& schema, const Node& root, Context context);

}  // namespace proxyd::config
