#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "core/os/ip_address.h"

namespace proxyd::os {

// What the kernel binds or connects to: an IP address and port, or a Unix path.
class SocketAddress {
 public:
  SocketAddress() = default;
  SocketAddress(const IpAddress& ip, uint16_t port);
  SocketAddress(const sockaddr* address, socklen_t size);
  static Result<SocketAddress> from_path(std::string_view path);
  static std::optional<SocketAddress> peer_of(int socket);
  static std::optional<SocketAddress> local_of(int socket);
  // Returns every address of a host name or literal. This blocks, so never call it on a worker's loop.
  static Result<std::vector<SocketAddress>> resolve(const std::string& host, uint16_t port);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const { return size_; }
  int family() const { return storage_.ss_family; }
  bool is_unix() const { return family() == AF_UNIX; }
  IpAddress ip() const;
  uint16_t port() const;
  // "127.0.0.1:80", "[::1]:80" or "unix:/path"
  std::string to_string() const;

  bool operator==(const SocketAddress& other) const;

 private:
  template <class T>
  T& as() {
    return reinterpret_cast<T&>(storage_);
  }
  template <class T>
  const T& as() const {
    return reinterpret_cast<const T&>(storage_);
  }

  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

}  // namespace proxyd::os
