#include "process/master/tcp_socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <cerrno>

namespace proxyd::master {
namespace {

os::IpAddress any_v4() { return os::IpAddress::from_v4(std::array<uint8_t, 4>{}); }
os::IpAddress any_v6() { return {}; }

bool covers(const TcpEndpoint& wide, const os::IpAddress& ip) {
  return wide.dual_stack || wide.address.ip() == ip ||
         wide.address.ip() == (ip.is_v4() ? any_v4() : any_v6());
}

bool set_option(const os::Fd& socket, int level, int name, int value) {
  return ::setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

Result<os::Fd> bind_to(const TcpEndpoint& endpoint, bool shared) {
  const os::SocketAddress& address = endpoint.address;
  os::Fd socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const bool bound = socket && set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) &&
                     (!shared || set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1)) &&
                     set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1) &&  // accepted sockets inherit it
                     (address.family() != AF_INET6 ||
                      set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, endpoint.dual_stack ? 0 : 1)) &&
                     ::bind(socket.get(), address.get(), address.size()) == 0;
  if (bound) return socket;
  const int code = errno;
  return Error{describe_errno(code), code};
}

bool is_on_this_machine(const TcpEndpoint& endpoint) {
  const auto trial = bind_to({{endpoint.address.ip(), 0}}, /*shared=*/false);
  return trial || (trial.error().code != EAFNOSUPPORT && trial.error().code != EADDRNOTAVAIL);
}

TcpEndpoint every_interface(uint16_t port) {
  if (os::Fd(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)))
    return {{any_v6(), port}, /*dual_stack=*/true};
  return {{any_v4(), port}};
}

}  // namespace

bool TcpEndpoint::overlaps(const TcpEndpoint& other) const {
  return address.port() == other.address.port() &&
         (covers(*this, other.address.ip()) || covers(other, address.ip()));
}

Result<std::vector<TcpEndpoint>> endpoints_of(const config::Address& address) {
  if (address.host.empty()) return std::vector{every_interface(address.port)};
  const auto resolved = os::SocketAddress::resolve(address.host, address.port);
  if (!resolved) return resolved.error();
  std::vector<TcpEndpoint> endpoints;
  // `localhost` resolves to ::1 even where IPv6 is off.
  for (const os::SocketAddress& one : *resolved) {
    if (is_on_this_machine({one})) endpoints.push_back({one});
  }
  if (endpoints.empty()) return Error{"this machine has no such address", EADDRNOTAVAIL};
  return endpoints;
}

Result<> check_port_free(const TcpEndpoint& endpoint) {
  if (auto trial = bind_to(endpoint, /*shared=*/false); !trial) return trial.error();
  return {};
}

Result<os::Fd> bind_shared(const TcpEndpoint& endpoint) { return bind_to(endpoint, /*shared=*/true); }

}  // namespace proxyd::master
