#pragma once

#include "services/balance/server_table.h"

namespace proxyd::balance {

// The result of load balancing for one request.
struct Choice {
  SlotHandle::State state;  // granted, waiting, resolving, no_server or unresolved
  uint32_t server = 0;      // if granted; for a hashed request, also the server that the request waits for
};

// Picks a server. A `granted` result advances the round robin, so the caller must then make the grant. Any
// other result changes nothing.
Choice choose(ServerTable& servers, const Settings& settings, const SlotRequest& slot_request, Instant now);
// Whether the request could go to a server that is neither a backup nor ejected, if that were not full.
bool has_primary_for(ServerTable& servers, const SlotRequest& slot_request, Instant now);
// The servers that the request could go to if none were full. A hash picks one of these.
std::bitset<kMostServers> candidates_for(ServerTable& servers, const SlotRequest& slot_request, Instant now);

}  // namespace proxyd::balance
