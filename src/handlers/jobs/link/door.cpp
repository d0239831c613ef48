#include "handlers/jobs/link/door.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "core/os/socket_pair.h"

namespace proxyd::jobs {

Result<os::Fd> knock(int door_outside) {
  auto link = os::SocketPair::make(SOCK_STREAM, "cannot make a link to the job runner");
  if (!link) return link.error();
  if (os::send_descriptors(door_outside, std::array{link->second.get()}) < 0)
    return system_error("cannot reach the job runner", errno);
  return std::move(link->first);
}

Result<os::Fd> let_in(int door_inside) {
  std::array<char, 1> carrier{};
  os::Received received = os::receive_with_descriptors(door_inside, carrier, 1);
  if (received.size < 0) return system_error("no link is waiting", errno);
  return received.descriptors.empty() ? os::Fd() : std::move(received.descriptors.front());
}

}  // namespace proxyd::jobs
