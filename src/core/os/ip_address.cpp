#include "core/os/ip_address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "core/base/text.h"

namespace proxyd::os {
namespace {

constexpr std::array<uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr unsigned kAllBits = 128;

}  // namespace

IpAddress IpAddress::from_v4(std::span<const uint8_t, 4> bytes) {
  IpAddress address;
  std::ranges::copy(bytes, std::ranges::copy(kMappedPrefix, address.bytes_.begin()).out);
  return address;
}

std::optional<IpAddress> IpAddress::parse(std::string_view text) {
  Text terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
  std::ranges::copy(text, terminated.begin());
  Bytes bytes{};
  if (inet_pton(AF_INET, terminated.data(), bytes.data()) == 1) return from_v4(std::span(bytes).first<4>());
  if (inet_pton(AF_INET6, terminated.data(), bytes.data()) == 1) return IpAddress(bytes);
  return std::nullopt;
}

bool IpAddress::is_v4() const {
  return std::memcmp(bytes_.data(), kMappedPrefix.data(), kMappedPrefix.size()) == 0;
}

bool IpAddress::is_loopback() const {
  if (is_v4()) return bytes_[12] == 127;
  return masked(kAllBits - 1).is_unix();
}

bool IpAddress::is_private() const {
  if (!is_v4()) return (bytes_[0] & 0xfe) == 0xfc;
  const uint8_t a = bytes_[12];
  const uint8_t b = bytes_[13];
  return a == 10 || (a == 172 && (b & 0xf0) == 16) || (a == 192 && b == 168) ||
         (a == 100 && (b & 0xc0) == 64);
}

IpAddress IpAddress::masked(unsigned bits) const {
  if (bits >= kAllBits) return *this;
  IpAddress result;
  std::copy_n(bytes_.begin(), bits / 8, result.bytes_.begin());
  result.bytes_[bits / 8] = static_cast<uint8_t>(bytes_[bits / 8] & (0xff00U >> (bits % 8)));
  return result;
}

std::string_view IpAddress::format(Text& text) const {
  if (is_unix()) return "unix:";
  if (!is_v4()) return inet_ntop(AF_INET6, bytes_.data(), text.data(), sizeof text);
  // By hand, because inet_ntop goes through printf and this runs for every request.
  char* end = text.data();
  for (const uint8_t part : std::span(bytes_).last<4>()) {
    end = std::to_chars(end, end + 3, part).ptr;
    *end++ = '.';
  }
  return {text.data(), end - 1};
}

std::string IpAddress::to_string() const {
  Text text;
  return std::string(format(text));
}

}  // namespace proxyd::os
