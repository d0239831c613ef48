#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace proxyd::os {

// An IPv6 address, or an IPv4 address in its mapped form. The default value, all zeros, stands for a peer on
// a Unix socket.
class IpAddress {
 public:
  using Bytes = std::array<uint8_t, 16>;
  using Text = std::array<char, 46>;

  IpAddress() = default;
  explicit IpAddress(const Bytes& bytes) : bytes_(bytes) {}
  static IpAddress from_v4(std::span<const uint8_t, 4> bytes);
  // `text` must have no brackets, port or zone.
  static std::optional<IpAddress> parse(std::string_view text);

  const Bytes& bytes() const { return bytes_; }
  bool is_v4() const;
  bool is_unix() const { return *this == IpAddress(); }
  // True for 127/8, ::1 and Unix peers.
  bool is_loopback() const;
  // True for the ranges of RFC 1918, 100.64/10 and fc00::/7.
  bool is_private() const;
  // Keeps the first `bits` of the 128.
  IpAddress masked(unsigned bits) const;

  // Writes into `text`. A Unix peer is formatted as "unix:".
  std::string_view format(Text& text) const;
  std::string to_string() const;

  bool operator==(const IpAddress&) const = default;

 private:
  Bytes bytes_{};
};

}  // namespace proxyd::os
