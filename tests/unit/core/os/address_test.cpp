#include <gtest/gtest.h>

#include "core/os/ip_address.h"
#include "core/os/socket_address.h"

namespace proxyd::os {
namespace {

IpAddress ip(std::string_view text) { return IpAddress::parse(text).value(); }

TEST(IpAddress, ParsesAndFormats) {
  for (const char* text : {"0.0.0.0", "255.255.255.255", "10.2.30.4", "::1", "2001:db8::7"}) {
    EXPECT_EQ(ip(text).to_string(), text);
  }
  EXPECT_EQ(ip("::ffff:1.2.3.4"), ip("1.2.3.4"));
  EXPECT_EQ(IpAddress().to_string(), "unix:");
  for (const char* text : {"", "1.2.3", "1.2.3.256", "[::1]", "1.2.3.4:80", "fe80::1%lo", "name"}) {
    EXPECT_FALSE(IpAddress::parse(text)) << text;
  }
}

TEST(IpAddress, KnowsLoopbackAndPrivateRanges) {
  for (const char* text : {"127.9.9.9", "::1"}) EXPECT_TRUE(ip(text).is_loopback()) << text;
  for (const char* text : {"128.0.0.1", "::2"}) EXPECT_FALSE(ip(text).is_loopback()) << text;
  for (const char* text : {"10.0.0.1", "172.31.0.1", "192.168.1.1", "100.64.0.1", "fd00::1"}) {
    EXPECT_TRUE(ip(text).is_private()) << text;
  }
  for (const char* text : {"172.32.0.1", "100.128.0.1", "fe80::1"})
    EXPECT_FALSE(ip(text).is_private()) << text;
}

TEST(SocketAddress, DescribesEachFamily) {
  EXPECT_EQ(SocketAddress(ip("127.0.0.1"), 80).to_string(), "127.0.0.1:80");
  EXPECT_EQ(SocketAddress(ip("::"), 443).to_string(), "[::]:443");
  EXPECT_EQ(SocketAddress::from_path("/run/a.sock")->to_string(), "unix:/run/a.sock");
  EXPECT_EQ(*SocketAddress::resolve("::1", 8), std::vector{SocketAddress(ip("::1"), 8)});
}

TEST(SocketAddress, RefusesAPathThatDoesNotFit) {
  EXPECT_TRUE(SocketAddress::from_path(std::string(107, 'a')));
  EXPECT_FALSE(SocketAddress::from_path(std::string(108, 'a')));
  EXPECT_FALSE(SocketAddress::from_path(""));
}

}  // namespace
}  // namespace proxyd::os
