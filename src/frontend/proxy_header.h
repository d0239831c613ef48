#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/base/units.h"
#include "core/os/ip_address.h"

namespace proxyd::frontend {

// Input of this size is never incomplete.
inline constexpr size_t kLongestProxyHeader = 16 + 4 * kKiB;

// What a load balancer says of a connection before its first byte, in version 1 or 2 of the PROXY protocol.
struct ProxyHeader {
  enum class Outcome : uint8_t { incomplete, complete, malformed };

  Outcome outcome = Outcome::incomplete;  // the rest is set only when complete
  size_t size = 0;                        // of the header; what follows is the client's
  std::optional<os::IpAddress> client;    // empty unless it names a TCP client: use the real addresses
  uint16_t server_port = 0;               // that the client connected to; 0 without a client

  bool operator==(const ProxyHeader&) const = default;
};

// `input` is all that the connection has sent. More input changes no outcome but `incomplete`.
ProxyHeader parse_proxy_header(std::string_view input);

}  // namespace proxyd::frontend
