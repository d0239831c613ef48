#pragma once

#include "config/binder.h"

namespace proxyd::config {

// Once all else is bound: works out an address's room in the spool, and warns of a `max_body` that could
// never be buffered.
void fit_spool_to_bodies(Binder& binder, const Node& root);

}  // namespace proxyd::config
