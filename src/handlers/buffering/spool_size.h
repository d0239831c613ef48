#pragma once

#include "config/binder.h"

namespace proxyd::buffering {

// Sets the default of `clients.per_ip.spool` so that the largest body of any route fits, and warns where a
// spool is too small for that body.
void fit_spool_to_bodies(config::Binder& binder, const config::Node& root);

}  // namespace proxyd::buffering
