#include "services/dns/reachability.h"

#include <cerrno>

#include "core/os/fd.h"

namespace proxyd::dns {

bool is_unreachable(int error) {
  switch (error) {
    case ENETUNREACH:
    case EHOSTUNREACH:
    case ENETDOWN:
    case EHOSTDOWN:
    case EADDRNOTAVAIL:  // no source address, as where IPv6 is switched off
    case EAFNOSUPPORT:
    case EPROTONOSUPPORT:
    case EINVAL:  // a blackhole route, or a link-local address without its interface
    case EACCES:  // a prohibit route
    case EPERM: return true;
    default: return false;
  }
}

bool has_route(const os::SocketAddress& address) {
  const os::Fd probe(socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (probe && connect(probe.get(), address.get(), address.size()) == 0) return true;
  return !is_unreachable(errno);
}

}  // namespace proxyd::dns
