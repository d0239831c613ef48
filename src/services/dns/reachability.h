#pragma once

#include "core/os/socket_address.h"

namespace proxyd::dns {

// True if `error`, from connect(), means that this host cannot reach the address.
bool is_unreachable(int error);
// Asks the kernel for a route, as getaddrinfo() does to sort addresses (RFC 6724, rule 1). It sends nothing
// and never blocks. Returns true if the answer is unknown.
bool has_route(const os::SocketAddress& address);

}  // namespace proxyd::dns
