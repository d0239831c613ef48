#include "frontend/proxy_header.h"

#include <gtest/gtest.h>

namespace proxyd::frontend {
namespace {

using namespace std::string_literals;
using Outcome = ProxyHeader::Outcome;

std::string version_2(const std::string& rest) { return "\r\n\r\n\0\r\nQUIT\n"s + rest; }

void expect_decided_at_last_byte(const std::string& input, const ProxyHeader& expected) {
  SCOPED_TRACE(input);
  for (size_t size = 0; size < input.size(); ++size)
    ASSERT_EQ(parse_proxy_header(input.substr(0, size)).outcome, Outcome::incomplete) << size;
  EXPECT_EQ(parse_proxy_header(input), expected);
  EXPECT_EQ(parse_proxy_header(input + "GET / HTTP/1.1\r\n"), expected);
}

void expect_header(const std::string& input, std::string_view client = "", uint16_t port = 0,
                   uint16_t client_port = 0) {
  expect_decided_at_last_byte(
      input, {Outcome::complete, input.size(), os::IpAddress::parse(client), port, client_port});
}

TEST(ProxyHeader, ReadsVersion1) {
  expect_header("PROXY TCP4 192.0.2.1 198.51.100.255 0 65535\r\n", "192.0.2.1", 65535);
  expect_header("PROXY TCP6 2001:DB8::1 1:2:3:4:5:6:7:8 50000 443\r\n", "2001:db8::1", 443, 50000);
  expect_header("PROXY TCP6 ::ffff:192.0.2.1 1:2:3:4:5:6:10.0.0.1 1 80\r\n", "192.0.2.1", 80, 1);
  expect_header("PROXY TCP6 :: :: 0 80\r\n");
  expect_header("PROXY UNKNOWN\r\n");
  expect_header("PROXY UNKNOWN " + std::string(91, 'x') + "\r\n");
}

TEST(ProxyHeader, ReadsVersion2) {
  const std::string v4 = "\xc0\0\2\1\xc0\0\2\2\xc3\x50\1\xbb"s;
  expect_header(version_2("\x21\x11\0\x0c"s + v4), "192.0.2.1", 443, 50000);
  expect_header(version_2("\x21\x11\x10\0"s + v4 + std::string(4084, '\4')), "192.0.2.1", 443, 50000);
  expect_header(version_2("\x21\x21\0\x24\x20\1"s + std::string(32, '\0') + "\0\x50"s), "2001::", 80);
  expect_header(version_2("\x20\0\0\0"s));
  expect_header(version_2("\x20\x11\0\x0c"s + v4));
  expect_header(version_2("\x21\0\0\3abc"s));
  expect_header(version_2("\x21\x12\0\x0c"s + v4));
  expect_header(version_2("\x21\x31\0\xd8"s + std::string(216, 'p')));
}

TEST(ProxyHeader, RefusesAtTheFirstWrongByte) {
  const std::string ports = "PROXY TCP4 192.0.2.1 192.0.2.2 ";
  for (const std::string& input : {"G"s,
                                   "PO"s,
                                   "PROXY  "s,
                                   "PROXY TCP5"s,
                                   "PROXY TCP4  "s,
                                   "PROXY TCP4 01"s,
                                   "PROXY TCP4 256"s,
                                   "PROXY TCP4 :"s,
                                   "PROXY TCP4 1.2.3 "s,
                                   "PROXY TCP4 1.2.3.4."s,
                                   "PROXY TCP4 1\0"s,
                                   "PROXY TCP6 1."s,
                                   "PROXY TCP6 1::2::"s,
                                   "PROXY TCP6 12345"s,
                                   "PROXY TCP6 ::1%"s,
                                   ports + "+",
                                   ports + "01",
                                   ports + "65536",
                                   ports + "1\r",
                                   ports + "1 \r",
                                   ports + "1 2 ",
                                   ports + "1 2\n",
                                   ports + "1 2\rx",
                                   "PROXY UNKNOWNx"s,
                                   "PROXY UNKNOWN x\n"s,
                                   "PROXY UNKNOWN " + std::string(93, 'x'),
                                   "\r\nG"s,
                                   version_2("\x11"),
                                   version_2("\x22"),
                                   version_2("\x21\x41"),
                                   version_2("\x21\x13"),
                                   version_2("\x21\x11\x11"),
                                   version_2("\x21\x11\x10\1"),
                                   version_2("\x21\x11\0\x0b"s),
                                   version_2("\x21\x21\0\x23"s)})
    expect_decided_at_last_byte(input, {Outcome::malformed});
}

}  // namespace
}  // namespace proxyd::frontend
