#pragma once

#include <optional>

#include "core/io/loop.h"
#include "protocol/http/fault.h"
#include "services/tls/client.h"

// The few places where it matters whether a connection to a server is plain or TLS.
namespace proxyd::backend {

// A connection on its way between loops. A plain connection has no `ssl`.
using Detached = tls::Detached;

// The result's descriptor is empty if the connection cannot move now. Afterwards `socket` may only be closed.
Detached detach_connection(io::Socket& socket);
// Returns null if the descriptor is empty. The caller must set the socket's handler.
io::SocketPtr adopt_connection(io::Loop& loop, Detached connection);

// `tls` is null for a plain server.
io::SocketPtr connect_to(io::Loop& loop, const os::SocketAddress& address, tls::Client* tls,
                         io::SocketHandler& handler);
// For the error that SocketHandler::on_connected() was given.
http::Fault connect_fault_of(io::Socket& socket, int error);
// A fault's text must be static, so this keeps it for ever. `reason` must come from a fixed list.
std::string_view intern_cause(std::string_view what, std::string_view reason);

// Returns a fault only if a TLS error ended the connection.
std::optional<http::Fault> tls_fault_of(io::Socket& socket);
// True if a TLS connection's input ended without close_notify, so anyone on the path could have ended it.
bool lacks_close_notify(io::Socket& socket);

}  // namespace proxyd::backend
