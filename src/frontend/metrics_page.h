#pragma once

#include <string>

#include "frontend/context.h"

namespace proxyd::frontend {

// The figures of all workers together, in Prometheus's text format.
std::string render_metrics(Context& context);

}  // namespace proxyd::frontend
