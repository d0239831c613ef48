#pragma once

#include "core/os/socket_address.h"

namespace proxyd::dns {

// Whether `error`, from connecting to an IP address, says that this host has no way there.
bool is_unreachable(int error);
// Asks the kernel, as getaddrinfo() does to sort addresses (RFC 6724, rule 1). It neither sends nor blocks.
// True if it cannot tell.
bool has_route(const os::SocketAddress& address);

}  // namespace proxyd::dns
