#pragma once

#include <vector>

#include "config/config.h"
#include "core/base/result.h"
#include "core/os/fd.h"
#include "core/os/socket_address.h"

namespace proxyd::master {

// One place that TCP sockets are bound to.
struct TcpEndpoint {
  os::SocketAddress address;
  bool dual_stack = false;

  // Whether some connection could go to either.
  bool overlaps(const TcpEndpoint& other) const;
  bool operator==(const TcpEndpoint&) const = default;
};

// Every endpoint of `address` that this machine has. It may block on a name.
Result<std::vector<TcpEndpoint>> endpoints_of(const config::Address& address);

// Fails if anything listens there. A bind with SO_REUSEPORT would silently share the port with it.
Result<> check_port_free(const TcpEndpoint& endpoint);
// Non-blocking, with SO_REUSEPORT, and not yet listening.
Result<os::Fd> bind_shared(const TcpEndpoint& endpoint);

}  // namespace proxyd::master
