#pragma once

#include <string>

#include "proxy/context.h"

namespace proxyd::proxy {

// The figures of all workers together, in Prometheus's text format.
std::string render_metrics(Context& context);

}  // namespace proxyd::proxy
