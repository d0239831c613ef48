#pragma once

#include <vector>

#include "config/config.h"
#include "core/base/result.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"

namespace proxyd::master {

// An address that TCP sockets are bound to.
struct TcpEndpoint {
  os::SocketAddress address;
  bool dual_stack = false;

  // True if some connection could match both endpoints.
  bool overlaps(const TcpEndpoint& other) const;
  bool operator==(const TcpEndpoint&) const = default;
};

// Returns every endpoint of `address` that this machine has. It may block on a DNS lookup.
Result<std::vector<TcpEndpoint>> endpoints_of(const config::Address& address);

// Fails if anything listens on the endpoint. A bind with SO_REUSEPORT would silently share the port.
Result<> check_port_free(const TcpEndpoint& endpoint);
// Returns a non-blocking socket with SO_REUSEPORT, which is not yet listening.
Result<os::Fd> bind_shared(const TcpEndpoint& endpoint);

}  // namespace proxyd::master
