#pragma once

#include "services/balance/server_table.h"

namespace proxyd::balance {

struct Choice {
  SlotHandle::State state;  // granted, waiting, resolving, no_server or unresolved
  uint32_t server = 0;      // when granted; with ip_hash, also the one that it waits for
};

// A grant moves the rotation on, so the caller must make it. Any other answer changes nothing.
Choice choose(ServerTable& servers, const Settings& settings, const SlotRequest& slot_request, Instant now);
// Whether the request could go to a server that is neither a backup nor ejected, if that were not full.
bool has_primary_for(ServerTable& servers, const SlotRequest& slot_request, Instant now);
// The servers that the request could go to, if they were not full. ip_hash then picks one of them.
std::bitset<kMostServers> candidates_for(ServerTable& servers, const SlotRequest& slot_request, Instant now);

}  // namespace proxyd::balance
