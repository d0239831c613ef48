#include "core/os/socket_address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "core/base/text.h"

namespace proxyd::os {
namespace {

std::optional<SocketAddress> query_address(int socket, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage;
  socklen_t size = sizeof storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  if (get_name(socket, address, &size) != 0) return std::nullopt;
  return SocketAddress(address, size);
}

}  // namespace

SocketAddress::SocketAddress(const IpAddress& ip, uint16_t port) {
  if (ip.is_v4()) {
    auto& v4 = as<sockaddr_in>();
    v4.sin_port = htons(port);
    std::memcpy(&v4.sin_addr, &ip.bytes()[12], sizeof v4.sin_addr);
  } else {
    auto& v6 = as<sockaddr_in6>();
    v6.sin6_port = htons(port);
    std::memcpy(&v6.sin6_addr, ip.bytes().data(), sizeof v6.sin6_addr);
  }
  storage_.ss_family = ip.is_v4() ? AF_INET : AF_INET6;
  size_ = ip.is_v4() ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

SocketAddress::SocketAddress(const sockaddr* address, socklen_t size)
    : size_(std::min<socklen_t>(size, sizeof storage_)) {
  std::memcpy(&storage_, address, size_);
}

Result<SocketAddress> SocketAddress::from_path(std::string_view path) {
  sockaddr_un local{.sun_family = AF_UNIX};
  if (path.empty() || path.find('\0') != std::string_view::npos) return Error{"a socket needs a path"};
  if (path.size() >= sizeof local.sun_path) {
    return Error{concat("the socket path ", path, " is longer than ", sizeof local.sun_path - 1, " bytes")};
  }
  std::ranges::copy(path, local.sun_path);
  return SocketAddress(reinterpret_cast<const sockaddr*>(&local),
                       static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size() + 1));
}

std::optional<SocketAddress> SocketAddress::peer_of(int socket) { return query_address(socket, getpeername); }
std::optional<SocketAddress> SocketAddress::local_of(int socket) {
  return query_address(socket, getsockname);
}

Result<std::vector<SocketAddress>> SocketAddress::resolve(const std::string& host, uint16_t port) {
  if (const std::optional<IpAddress> ip = IpAddress::parse(host))
    return std::vector{SocketAddress(*ip, port)};
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int code = getaddrinfo(host.c_str(), concat(port).c_str(), &hints, &first); code != 0) {
    return Error{concat("cannot resolve ", host, ": ", gai_strerror(code))};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<SocketAddress> addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    const SocketAddress address(entry->ai_addr, entry->ai_addrlen);
    if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
  }
  return addresses;
}

IpAddress SocketAddress::ip() const {
  IpAddress::Bytes bytes{};
  if (family() == AF_INET) {
    std::memcpy(bytes.data(), &as<sockaddr_in>().sin_addr, 4);
    return IpAddress::from_v4(std::span(bytes).first<4>());
  }
  if (family() == AF_INET6) std::memcpy(bytes.data(), &as<sockaddr_in6>().sin6_addr, bytes.size());
  return IpAddress(bytes);
}

uint16_t SocketAddress::port() const {
  if (family() == AF_INET) return ntohs(as<sockaddr_in>().sin_port);
  return family() == AF_INET6 ? ntohs(as<sockaddr_in6>().sin6_port) : 0;
}

std::string SocketAddress::to_string() const {
  if (is_unix()) return concat("unix:", as<sockaddr_un>().sun_path);
  const IpAddress address = ip();
  if (address.is_v4()) return concat(address.to_string(), ':', port());
  return concat('[', address.is_unix() ? "::" : address.to_string(), "]:", port());
}

bool SocketAddress::operator==(const SocketAddress& other) const {
  return size_ == other.size_ && std::memcmp(&storage_, &other.storage_, size_) == 0;
}

}  // namespace proxyd::os
