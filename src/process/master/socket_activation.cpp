#include "process/master/socket_activation.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <systemd/sd-daemon.h>

#include <cerrno>
#include <cstdlib>

#include "core/base/text.h"

namespace proxyd::master {
namespace {

// Takes ownership of `names`, which libsystemd allocated.
std::vector<ActivatedSocket> own_sockets(int count, char** names) {
  std::vector<ActivatedSocket> sockets;
  for (int i = 0; i < count; ++i) {
    sockets.push_back({os::Fd(SD_LISTEN_FDS_START + i), names[i]});
    std::free(names[i]);
  }
  std::free(static_cast<void*>(names));
  return sockets;
}

Result<> prepare(ActivatedSocket& socket) {
  const int fd = socket.fd.get();
  const std::string subject = concat("the socket '", socket.name, "' from systemd");
  const bool tcp = sd_is_socket_inet(fd, AF_UNSPEC, SOCK_STREAM, /*listening=*/1, /*port=*/0) > 0;
  if (!tcp && sd_is_socket(fd, AF_UNIX, SOCK_STREAM, /*listening=*/1) <= 0) {
    return Error{concat(subject, " is not a listening stream socket: use ListenStream= with Accept=no")};
  }
  const int on = 1;
  const auto address = os::SocketAddress::local_of(fd);
  if (!address || ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK) != 0 ||
      (tcp && ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)) {
    const int code = errno;
    return system_error(concat("cannot use ", subject), code);
  }
  socket.address = *address;
  return {};
}

}  // namespace

Result<std::vector<ActivatedSocket>> take_activated_sockets() {
  char** names = nullptr;
  // This also sets close-on-exec.
  const int count = sd_listen_fds_with_names(/*unset_environment=*/1, &names);
  if (count < 0) return system_error("cannot take the sockets in $LISTEN_FDS and $LISTEN_FDNAMES", -count);
  std::vector<ActivatedSocket> sockets = own_sockets(count, names);
  for (ActivatedSocket& socket : sockets) {
    if (auto prepared = prepare(socket); !prepared) return prepared.error();
  }
  return sockets;
}

}  // namespace proxyd::master
