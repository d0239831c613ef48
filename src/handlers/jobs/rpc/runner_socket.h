#pragma once

#include "core/base/result.h"
#include "core/os/fd.h"

// The runner socket is a datagram socket pair that the master keeps open. To connect, a process creates a
// stream socket pair and sends one end through the runner socket, where it waits until a runner receives it.
// The runner therefore has no path in the file system, and only its own daemon can reach it.
namespace proxyd::jobs {

// Returns the client's end of a new connection.
Result<os::Fd> connect_to_runner(int runner_socket_client);
// Returns the runner's end of the next connection, or an empty descriptor if the process had no room for it.
// Fails if no connection is waiting.
Result<os::Fd> accept_connection(int runner_socket_server);

}  // namespace proxyd::jobs
