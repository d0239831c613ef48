#pragma once

#include <optional>

#include "core/os/ip_address.h"

// stand_ins.cpp replaces proxyd's inputs from outside the loop at link time, so that a run depends only on
// its seed. They are the thread pools, random bytes, the date, a peer's address, and the lookups, metadata
// and reads of files.
namespace proxyd::sim {

// Sets the result of getpeername(). With no address it fails, as it does after the peer has reset.
void set_peer_address(std::optional<os::IpAddress> address);

}  // namespace proxyd::sim
