#include "handlers/jobs/rpc/runner_socket.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "core/os/socket_pair.h"

namespace proxyd::jobs {

Result<os::Fd> connect_to_runner(int runner_socket_client) {
  auto connection = os::SocketPair::make(SOCK_STREAM, "cannot make a link to the job runner");
  if (!connection) return connection.error();
  if (os::send_descriptors(runner_socket_client, std::array{connection->second.get()}) < 0)
    return system_error("cannot reach the job runner", errno);
  return std::move(connection->first);
}

Result<os::Fd> accept_connection(int runner_socket_server) {
  std::array<char, 1> byte{};
  os::Received received = os::receive_with_descriptors(runner_socket_server, byte, 1);
  if (received.size < 0) return system_error("no link is waiting", errno);
  return received.descriptors.empty() ? os::Fd() : std::move(received.descriptors.front());
}

}  // namespace proxyd::jobs
