#pragma once

#include "handlers/backend/pool.h"
#include "services/control/json.h"

namespace proxyd::worker {

// Copies the servers' states from the old segment into a new one: the resolved addresses, and which servers
// are drained, down or ejected. `states` comes from order::Commit. Backends and servers that are not in the
// config are ignored.
void restore_server_states(const Json& states, backend::Pools& pools);

}  // namespace proxyd::worker
