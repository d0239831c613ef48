#pragma once

#include <optional>

#include "core/os/ip_address.h"

// What proxyd takes from outside its loop is replaced when the program is linked, so that only the seed
// decides: thread pools, random bytes, the date and a peer's address.
namespace proxyd::sim {

// What getpeername() says from now on. None is a peer that has reset.
void set_peer_address(std::optional<os::IpAddress> address);

}  // namespace proxyd::sim
