#pragma once

#include "core/base/result.h"
#include "core/os/fd.h"

// The door is a pair of datagram sockets that the master keeps. A client makes a link, and sends one end
// through, where it waits for whichever runner comes. So no path names the runner, and none but its daemon
// can reach it.
namespace proxyd::jobs {

// The client's end of a new link.
Result<os::Fd> connect_to_runner(int runner_socket_client);
// The runner's end of a link. Empty if the process had no room for it; an error if there is no more.
Result<os::Fd> accept_connection(int runner_socket_server);

}  // namespace proxyd::jobs
