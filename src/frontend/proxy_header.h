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

// A PROXY protocol header, version 1 or 2, in which a load balancer names the real client of a connection.
struct ProxyHeader {
  enum class Outcome : uint8_t { incomplete, complete, malformed };

  Outcome outcome = Outcome::incomplete;  // the rest is set only when complete
  size_t size = 0;                        // the header's size; the client's data follows
  std::optional<os::IpAddress> client;    // if empty, the socket's own addresses apply
  uint16_t server_port = 0;               // the port that the client connected to, or 0
  uint16_t client_port = 0;

  bool operator==(const ProxyHeader&) const = default;
};

// `input` is all that the connection has sent. Only an `incomplete` outcome can change with more input.
ProxyHeader parse_proxy_header(std::string_view input);

}  // namespace proxyd::frontend
