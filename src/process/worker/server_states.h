#pragma once

#include "handlers/backend/pool.h"
#include "services/control/json.h"

namespace proxyd::worker {

// Puts on the boards of a new segment what the old one knew of the servers: the addresses of names, and which
// servers are drained, down or ejected. `states` is from order::Commit. What the config lacks is ignored.
void restore_server_states(const Json& states, backend::Pools& pools);

}  // namespace proxyd::worker
