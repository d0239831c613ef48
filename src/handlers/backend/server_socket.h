#pragma once

#include <optional>

#include "core/io/loop.h"
#include "protocol/http/fault.h"
#include "services/tls/socket.h"

// The few places where it matters whether a connection to a server is plain or TLS.
namespace proxyd::backend {

// A connection on its way between loops. A plain one has no `ssl`.
using Detached = tls::Detached;

// The descriptor is empty if the connection cannot move now. Only closing `socket` may follow.
Detached detach_connection(io::Socket& socket);
// Null for an empty one. The caller must set its real handler.
io::SocketPtr adopt_connection(io::Loop& loop, Detached connection);

// If TLS itself is what ended the connection.
std::optional<http::Fault> tls_fault_of(io::Socket& socket);
// After its input has ended: whether anyone on the path could have ended it, rather than only the server.
bool lacks_close_notify(io::Socket& socket);

}  // namespace proxyd::backend
